// Classifies the titles of Markdown sections and list items by the conventions of common planning tools.

const createTitlePattern = (names: string): RegExp =>
  new RegExp(
    `^(?:${names
      .trim()
      .split(/\s*,\s*/)
      .join("|")})s?(?: ?[:(—–].*| - .*| (?:and|&) .*)?$`,
    "i",
  );

/** Sections that describe a plan, and are never work. */
const CONTEXT_TITLE_PATTERN = createTitlePattern(`
  context, (?:\\w+ )?overview, (?:\\w+ )?summary, background, introduction, motivation, (?:non[- ])?goal, objective,
  purpose, problem(?: statement)?, (?:in |out of )?scope, what we.re not doing, (?:implementation |technical )?note,
  (?:known )?risk, reference, assumption, (?:global )?constraint, (?:open )?question, (?:key |design )?decision,
  (?:success|acceptance|exit) criteria, definition of done, (?:current|desired end) state(?: analysis)?, root cause,
  (?:key|critical|relevant|affected) file, files? (?:to \\w+(?:/\\w+)?|changed|modified|structure|map), tech stack, (?:\\w+ )?convention,
  table of content, appendix, future (?:work|\\w+s), alternatives considered, self-review(?: \\w+)?, tl;dr`);
/** Sections that could be work, but describe the plan if the tasks are found elsewhere. */
const AUXILIARY_TITLE_PATTERN = createTitlePattern(`
  (?:\\w+ )?(?:verification|validation)(?: \\w+)?, test(?:ing)? (?:plan|strategy|checklist), testing, architecture,
  design, approach, layout, file, dependencie, requirement, prerequisite, rollback(?: plan)?, (?:\\w+ )?consideration`);
/** Sections that contain tasks, as subsections or as a list. */
const CONTAINER_TITLE_PATTERN = createTitlePattern(`
  (?:(?:implementation|detailed|execution|proposed) )?(?:tasks|task (?:list|breakdown)|steps|plan|phases|change),
  implementation(?: detail)?, to[ -]?do, work item, user storie, step[- ]by[- ]step(?: \\w+)?`);
const CHECKLIST_TITLE_PATTERN = /^[\W\d]*(tasks|task list|to[ -]?dos?|checklist|backlog|steps|done|phase|milestone)\b/i;
const PHASE_TITLE_PATTERN = /^(?:phase|milestone|stage|wave|sprint|chunk|part) (?:\d|[a-z]\b|[ivx]+\b)|^M\d+\b/i;
const TASK_TITLE_PATTERN = /^(?:(?:task|step|story)[ -]#?[a-z]?\d|us-?\d{2}|t-?\d{3}\S* )/i;
const LABEL_PATTERN =
  /^(?:(?:task|step|story|phase) #?([a-z]?\d+(?:\.\d+)*[a-z]?)\b|(\d+(?:\.\d+)*)[.):] |(\d+(?:\.\d+)+) |([a-z]{1,8}-?\d+[a-z]?)[:. \]])/i;
const COMPLETION_PATTERN =
  /^[✅✔☑]|[✅✔☑]\ufe0f?$|^~~.*~~|[([] ?(?:done|completed?)(?:,? [\d/-]+)?[)\]]$|(?: [-–—]|[✅✔☑]\ufe0f?) ?\(?(?:done|completed?)\)?$/iu;
const MAX_CLASSIFIED_LENGTH = 300;

/** Removes emphasis, and leading symbols such as emoji. */
const removeDecoration = (title: string): string =>
  title
    .slice(0, MAX_CLASSIFIED_LENGTH)
    .replace(/^\[[ xX]\] |\*/g, "")
    .replace(/^[^\p{L}\p{N}]+/u, "")
    .replace(/\s+/g, " ")
    .trim();

const removeNumber = (title: string): string => removeDecoration(title).replace(/^\d+[.)] /, "");

export const isContextTitle = (title: string): boolean => CONTEXT_TITLE_PATTERN.test(removeNumber(title));
export const isDescriptiveTitle = (title: string): boolean =>
  isContextTitle(title) || AUXILIARY_TITLE_PATTERN.test(removeDecoration(title));
export const isContainerTitle = (title: string): boolean => CONTAINER_TITLE_PATTERN.test(removeNumber(title));
export const isChecklistTitle = (title: string): boolean =>
  CHECKLIST_TITLE_PATTERN.test(title.slice(0, MAX_CLASSIFIED_LENGTH));
export const isPhaseTitle = (title: string): boolean => PHASE_TITLE_PATTERN.test(removeDecoration(title));
/** Returns true for a title such as `Task 1: Schema`, `Step 2` or `US-003: Cart`. */
export const isTaskTitle = (title: string): boolean => TASK_TITLE_PATTERN.test(removeDecoration(title));
/** Returns true for a title that numbers a step and describes it, such as `Task 1: Schema`. A story id implies no order. */
export const isOrdinalTitle = (title: string): boolean =>
  isTaskTitle(title) && /^(?!us)\D+\d\S* \S/i.test(removeDecoration(title));
export const isStepTitle = (title: string): boolean => /^step\b/i.test(removeDecoration(title));
/** Returns true for a title with a Spec Kit id, such as `T001 Add the model`. */
export const hasSequenceId = (title: string): boolean => /^T\d{3}/.test(removeDecoration(title));
export const hasParallelMarker = (title: string): boolean => /\[P\]|\(P\)/.test(title);
export const hasCompletionMarker = (title: string): boolean =>
  title.length <= MAX_CLASSIFIED_LENGTH && COMPLETION_PATTERN.test(title.replaceAll("*", ""));

/** Returns the number or id at the start of `title`, or `undefined` if there is none. */
export const findLabel = (title: string): string | undefined =>
  LABEL_PATTERN.exec(removeDecoration(title))?.slice(1).find(Boolean);
