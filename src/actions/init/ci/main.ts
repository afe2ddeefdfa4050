// The entry point of the lazy bundle that contains the YAML parser.
export { selectCiChecks } from "./check-selection.ts";
