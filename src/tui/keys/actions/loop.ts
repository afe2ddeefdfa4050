// The handler of the key that starts or stops the loop.

import { openMenu } from "../dialogs.ts";
import type { KeyHandler } from "./run-action.ts";

export const handleLoopKey: KeyHandler = (store) => {
  const createStopHandler = (shouldStopWorkers: boolean) => (): void => {
    store.setState({ loopTransition: "stopping" });
    void store
      .runAction("stopping the loop", (backend) =>
        backend.stopLoop(shouldStopWorkers).then(() => "the loop is stopped"),
      )
      .then(() => store.setState({ loopTransition: null }));
  };
  if (!store.state.liveStatus.loopProcess) return void store.startLoop();
  openMenu(store, "Stop the loop?", "Nothing advances until a loop runs again.", [
    { key: "n", label: "no", onSelect: () => undefined },
    { key: "y", label: "yes, and let the workers finish", onSelect: createStopHandler(false) },
    { key: "a", label: "yes, and stop the workers too", onSelect: createStopHandler(true) },
  ]);
};
