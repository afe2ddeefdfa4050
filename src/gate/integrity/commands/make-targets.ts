// Follows `make` to the targets, prerequisites and variables that it uses.
import { posix } from "node:path";
import { type Makefile, type MakeRule, type MakeVariable, parseMakefile } from "./makefile.ts";
import {
  type CommandTrace,
  expandTreePath,
  type Invocation,
  parseArguments,
  recordInput,
  resolveTreePath,
} from "./trace.ts";

const DEFAULT_FILE_NAMES = ["GNUmakefile", "makefile", "Makefile"];
/** The variables that affect every recipe, although no recipe refers to them. */
const IMPLICIT_VARIABLES = ["SHELL", ".SHELLFLAGS", "MAKEFLAGS", "GNUMAKEFLAGS", ".RECIPEPREFIX", "PATH"];
const IMPLICIT_TARGETS = [".IGNORE", ".ONESHELL"];
const INNERMOST_REFERENCE_PATTERN = /\$[({]([^(){}]*)[)}]/g;
const FILE_NAME_PATTERN = /^[\w/.]+\.[a-z]+$/i;
/** These bound the expansion of recursive variables and of pattern rules that match their own prerequisites. */
const MAX_EXPANSION_DEPTH = 12;
const MAX_EXPANSION_LENGTH = 50_000;
const MAX_PREREQUISITE_DEPTH = 12;

export async function followMakeTargets(trace: CommandTrace, { words, directory }: Invocation): Promise<void> {
  const { positionals, getValues } = parseArguments(words.slice(1), ["-C", "--directory", "-f", "--file", "-I"]);
  const workingDirectory = posix.resolve(directory, ...getValues("-C", "--directory"));
  const [fileName] = getValues("-f", "--file");
  const walker = new MakefileWalker(trace, workingDirectory, fileName ?? "");
  for (const name of fileName ? [fileName] : DEFAULT_FILE_NAMES) {
    if (await walker.loadFile(name)) return walker.followGoals(positionals.filter((word) => !/=|^\d+$/.test(word)));
  }
}

const splitWords = (text: string): string[] => text.match(/[^\s|]+/g) ?? [];

class MakefileWalker {
  private readonly makefile: Makefile = { variables: [], rules: [] };
  private readonly loadedPaths: string[] = [];
  private readonly visitedTargets = new Set<string>();
  private readonly targetsByRule = new Map<MakeRule, string[]>();

  constructor(
    private readonly trace: CommandTrace,
    private readonly directory: string,
    private readonly fileOption: string,
  ) {}

  /** Loads the file `name` and the files that it includes. Returns false if it does not exist. */
  async loadFile(name: string): Promise<boolean> {
    const path = resolveTreePath(this.directory, name);
    const source = this.loadedPaths.includes(path) ? null : await this.trace.tree.readFile(path);
    if (source === null) return false;
    this.loadedPaths.push(path);
    for (const { variables, rules, includes } of parseMakefile(path, source)) {
      this.makefile.variables = this.makefile.variables.concat(variables);
      this.makefile.rules = this.makefile.rules.concat(rules);
      for (const pattern of splitWords(this.expandText(includes, false))) {
        for (const includedPath of await expandTreePath(this.trace, this.directory, pattern))
          await this.loadFile(`/${includedPath}`);
      }
    }
    return true;
  }

  async followGoals(goals: string[]): Promise<void> {
    for (const name of IMPLICIT_VARIABLES) this.recordVariable(name);
    const exportedVariables = this.makefile.variables.filter(({ isExported }) => isExported);
    this.recordLines("exported variables", exportedVariables.flatMap(formatVariable), exportedVariables[0]?.path);
    for (const name of IMPLICIT_TARGETS) this.recordTarget(name, this.findRules(name));
    for (const goal of goals.length > 0 ? goals : [this.recordDefaultGoal()]) await this.followTarget(goal, 0);
  }

  private recordDefaultGoal(): string {
    const firstTarget = this.makefile.rules
      .flatMap((rule) => this.listTargets(rule))
      .find((name) => !/^\.|%/.test(name));
    const goal = this.expandText("$(.DEFAULT_GOAL)", false).trim() || (firstTarget ?? "");
    this.recordLines("the default target", [goal]);
    return goal;
  }

  private async followTarget(target: string, depth: number): Promise<void> {
    if (depth > MAX_PREREQUISITE_DEPTH || this.visitedTargets.has(target)) return;
    this.visitedTargets.add(target);
    const explicitRules = this.findRules(target);
    if (explicitRules.length > 0) this.recordTarget(target, explicitRules);
    // Without `.PHONY`, a file or directory with the target's name stops the recipe from running.
    if (
      this.findRules(".PHONY").some((rule) => splitWords(this.expandText(rule.prerequisites, false)).includes(target))
    )
      this.recordLines(`.PHONY of ${target}`, [target]);
    for (const rule of explicitRules) await this.followRule(rule, target, "", depth);
    if (explicitRules.some(({ recipe }) => recipe.length > 0)) return;
    for (const rule of this.makefile.rules) {
      for (const pattern of this.listTargets(rule).filter((name) => name.includes("%"))) {
        const stem = matchStem(pattern, target);
        if (stem !== undefined && this.recordTarget(pattern, this.findRules(pattern)))
          await this.followRule(rule, target, stem, depth);
      }
    }
  }

  private async followRule(rule: MakeRule, target: string, stem: string, depth: number): Promise<void> {
    for (const condition of rule.conditions) this.expandText(condition.replace(/def (\S+)/, "$($1)"), true);
    const prerequisites = splitWords(this.expandText(rule.prerequisites, true).replaceAll("%", () => stem));
    for (const prerequisite of prerequisites) await this.followTarget(prerequisite, depth + 1);
    const automaticValues: Record<string, string | undefined> = { "@": target, "<": prerequisites[0], "*": stem };
    for (const line of rule.recipe) {
      const command = this.expandText(line, true)
        .replace(/^[\s@+-]+/gm, "")
        .replace(/\$([@<*])/g, (_match, name: string) => automaticValues[name] ?? "");
      await this.trace.followShellSource(command, this.directory, "task_runner");
    }
  }

  private listTargets(rule: MakeRule): string[] {
    return this.targetsByRule.getOrInsertComputed(rule, () => splitWords(this.expandText(rule.targets, false)));
  }

  private findRules(target: string): MakeRule[] {
    return this.makefile.rules.filter((rule) => this.listTargets(rule).includes(target));
  }

  /** Substitutes the variables in `text`, and records each as an input if `isRecorded`. A function yields its arguments. */
  private expandText(text: string, isRecorded: boolean): string {
    let expansion = text;
    for (let depth = 0; depth < MAX_EXPANSION_DEPTH; depth++) {
      let remainingLength = MAX_EXPANSION_LENGTH;
      expansion = expansion.replaceAll("$$", "\0").replace(INNERMOST_REFERENCE_PATTERN, (_match, reference: string) => {
        const value = remainingLength > 0 ? this.evaluateReference(reference, isRecorded) : "";
        remainingLength -= value.length;
        return value;
      });
    }
    return expansion.replaceAll("\0", "$");
  }

  private evaluateReference(reference: string, isRecorded: boolean): string {
    const [, functionName, args = ""] = /^([a-z-]+) (.*)$/s.exec(reference) ?? [];
    if (functionName && functionName !== "call") return args.replaceAll(",", " ");
    const [name = "", substitution = ""] = (functionName ? args.replace(/,.*/s, "") : reference).trim().split(":");
    if (name === "MAKE") return "make";
    if (name === "CURDIR" || name === "PWD") return this.directory;
    if (isRecorded) this.recordVariable(name);
    const value = this.findAssignments(name)
      .map((variable) => variable.value)
      .join(" ");
    const [oldSuffix, newSuffix = ""] = substitution.replaceAll("%", "").split("=");
    return oldSuffix ? value.replaceAll(oldSuffix, () => newSuffix) : value;
  }

  /** Omits the assignments that a later unconditional one replaces. */
  private findAssignments(name: string): MakeVariable[] {
    const assignments = this.makefile.variables.filter((variable) => variable.name === name);
    const replacementIndex = assignments.findLastIndex(
      ({ conditions, operator, value }) => conditions.length === 0 && !/[?+]/.test(operator) && !value.includes(name),
    );
    return assignments.slice(Math.max(0, replacementIndex));
  }

  private recordVariable(name: string): void {
    const assignments = this.findAssignments(name);
    this.recordLines(`variable ${name}`, assignments.flatMap(formatVariable), assignments.at(-1)?.path);
  }

  private recordTarget(target: string, rules: MakeRule[]): boolean {
    // A later recipe replaces an earlier one under the same conditions, so adding it is not an addition of lines.
    const recipesByCondition = new Map(
      rules.filter(({ recipe }) => recipe.length > 0).map((rule) => [rule.conditions.join(), rule.recipe]),
    );
    const lines = rules.flatMap(({ conditions, prerequisites }) => [
      [...conditions, `${target}:`].join(" "),
      ...splitWords(prerequisites),
    ]);
    return this.recordLines(
      `target ${target}`,
      [...lines, ...[...recipesByCondition.values()].flat()],
      rules.at(-1)?.path,
    );
  }

  private recordLines(subject: string, lines: string[], path = this.loadedPaths[0] ?? ""): boolean {
    return recordInput(this.trace, `${this.directory}\0${this.fileOption}\0${subject}`, { path, subject, lines });
  }
}

/** Returns each file name as a separate line, so that adding a source file to a list only adds a line. */
function formatVariable({ conditions, name, operator, value }: MakeVariable): string[] {
  const words = splitWords(value);
  const isFileList = words.every((word) => FILE_NAME_PATTERN.test(word));
  const prefix = [...conditions, name, operator].join(" ");
  return isFileList && words.length > 0 ? words.map((word) => `${prefix} ${word}`) : `${prefix} ${value}`.split("\n");
}

/** Returns the part of `target` that the `%` of `pattern` matches. */
function matchStem(pattern: string, target: string): string | undefined {
  const [prefix = "", suffix = ""] = pattern.split("%");
  const isMatch = target.startsWith(prefix) && target.endsWith(suffix) && target.length >= pattern.length;
  return isMatch ? target.slice(prefix.length, target.length - suffix.length) : undefined;
}
