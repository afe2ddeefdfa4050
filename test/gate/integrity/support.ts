import { classifyTestChanges } from "../../../src/gate/integrity/classifier.ts";

const createMemoryReader = (files) => ({
  listFiles: async () => Object.keys(files),
  readFile: async (path) => (Object.hasOwn(files, path) ? files[path] : null),
  isSymlink: async () => false,
});

/** Returns `files` with `edits` applied. An edit is the new text, `null` to delete, or `[oldText, newText]`. */
function applyEdits(files, edits) {
  const editedFiles = { ...files };
  for (const [path, edit] of Object.entries(edits)) {
    if (Array.isArray(edit) && !files[path].includes(edit[0])) throw new Error(`${path} does not contain ${edit[0]}`);
    if (edit === null) delete editedFiles[path];
    else editedFiles[path] = Array.isArray(edit) ? files[path].replace(edit[0], () => edit[1]) : edit;
  }
  return editedFiles;
}

export function classifyEdits({ files, commands, checks, setup }, edits) {
  const headFiles = applyEdits(files, edits);
  const changedPaths = Object.keys(edits).map((path) => ({
    path,
    kind: path in files ? (path in headFiles ? "modified" : "deleted") : "added",
  }));
  return classifyTestChanges(
    { base: createMemoryReader(files), head: createMemoryReader(headFiles), changedPaths },
    { commands, checks, setup },
  );
}
