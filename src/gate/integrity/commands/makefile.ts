// Parses the rules and variables of a Makefile without evaluating its conditionals or functions.

interface MakeStatement {
  path: string;
  /** The conditional directives that enclose the statement. */
  conditions: string[];
}

export interface MakeVariable extends MakeStatement {
  name: string;
  operator: string;
  value: string;
  isExported: boolean;
}

export interface MakeRule extends MakeStatement {
  targets: string;
  prerequisites: string;
  recipe: string[];
}

export interface Makefile {
  variables: MakeVariable[];
  rules: MakeRule[];
}

/** The statements up to the next `include` directive. Their order matters, as a later one may replace an earlier one. */
export interface MakefileSection extends Makefile {
  /** The operands of the directive that ends the section. */
  includes: string;
}

const ASSIGNMENT_PATTERN = /^((?:(?:export|override) )*)([^\s:=?+!]+) ?(:{0,3}=|[?+!]=) ?(.*)$/;
const RULE_PATTERN = /^((?:\$\([^()]*\)|[^:])+)::?([^;]*)(?:;(.*))?$/;
const MAX_LINE_LENGTH = 20_000;

export function parseMakefile(path: string, source: string): MakefileSection[] {
  const sections: MakefileSection[] = [];
  let makefile: Makefile = { variables: [], rules: [] };
  const lines = source.replace(/\\\r?\n[ \t]*/g, " ").split(/\r?\n/);
  let conditions: string[] = [];
  let currentRule: MakeRule | undefined;
  for (let index = 0; index < lines.length; index++) {
    const rawLine = (lines[index] as string).slice(0, MAX_LINE_LENGTH);
    if (currentRule && rawLine.startsWith("\t")) {
      if (/^\s*@?(#|$)/.test(rawLine)) continue;
      // Includes `innerConditions` in the recipe line, so that wrapping the line in a conditional counts as a change.
      const innerConditions = conditions.slice(currentRule.conditions.length).map((condition) => ` # ${condition}`);
      currentRule.recipe.push(rawLine.trim().replace(/^@/, "") + innerConditions.join(""));
      continue;
    }
    const line = rawLine
      .replace(/(?<!\\)#.*/, "")
      .replace(/\s+/g, " ")
      .trim();
    const [keyword = "", operand = ""] = line.split(" ");
    const assignment = ASSIGNMENT_PATTERN.exec(line);
    if (assignment) {
      const [, modifiers = "", name = "", operator = "", value = ""] = assignment;
      makefile.variables.push({ path, conditions, name, operator, value, isExported: modifiers.includes("export") });
    } else if (/^ifn?(eq|def)\b/.test(keyword)) conditions = [...conditions, line];
    else if (keyword === "else") conditions = [...conditions.slice(0, -1), `${conditions.at(-1)} ${line}`];
    else if (keyword === "endif") conditions = conditions.slice(0, -1);
    else if (/^[-s]?include$/.test(keyword)) {
      sections.push({ ...makefile, includes: line.slice(keyword.length) });
      makefile = { variables: [], rules: [] };
    } else if (keyword === "define") {
      const bodyLines: string[] = [];
      while (++index < lines.length && lines[index]?.trim() !== "endef") bodyLines.push(lines[index] as string);
      const value = bodyLines.join("\n");
      makefile.variables.push({ path, conditions, name: operand, operator: "=", value, isExported: false });
    } else if (line.includes(":")) {
      const [, targets = "", prerequisites = "", inlineRecipe] = RULE_PATTERN.exec(line) ?? [];
      currentRule = { path, conditions, targets, prerequisites, recipe: inlineRecipe ? [inlineRecipe.trim()] : [] };
      makefile.rules.push(currentRule);
    }
  }
  return [...sections, { ...makefile, includes: "" }];
}
