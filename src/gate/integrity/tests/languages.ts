// The conventions by which each language's test runners find, skip and focus tests.
import { type LexicalSyntax, SYNTAXES } from "../source-lines.ts";

export interface TestLanguage {
  extension: RegExp;
  syntax: LexicalSyntax;
  /** Matches the paths that a runner collects by their name. */
  testPath: RegExp;
  /** Matches the first line of a test. The first group that participates is its name. */
  testHeader: RegExp;
  /** Matches the first line of a block whose tests the runner does not collect. */
  ignoredScope?: RegExp;
  /** True if a test silently replaces an earlier one with the same name in the same block. */
  isRedefinable?: boolean;
  /** Matches the annotations that make any declaration a test. */
  testAnnotation?: RegExp;
  /** Matches the annotations of the test code inside a source file. */
  inlineTestAnnotation?: RegExp;
  /** Matches a line that disables a test, or inverts or discards its result. */
  skipMarker: RegExp;
  /** Matches a line that disables other tests, even from a new file. */
  focusMarker?: RegExp;
}

const RUST_TEST_ANNOTATION = /#\[(\w+::)*(test|rstest|test_case|quickcheck|wasm_bindgen_test)\b/;

const TEST_LANGUAGES: TestLanguage[] = [
  {
    extension: /\.[cm]?[jt]sx?$/,
    syntax: SYNTAXES.javascript,
    testPath: /(^|\/)(test(-[^/]*)?|[^/]*[._-](test|spec|test-d|cy))\.\w+$|(^|\/)__tests__\//,
    testHeader:
      /^(?:await )?(?:[xf]?it|x?test|specify|(?:t|Deno)\.test)(?:\.(?!describe|before|after|use|extend|step)\w+)*[(`](?:.*?\)\()??\s*(?:(?:"(.*?)"|'(.*?)'|`(.*?)`)\s*[,)])?/,
    skipMarker:
      /\b(it|test|describe|suite|context|specify|this|t|ctx)(\.\w+)?(\.(skip|skipIf|runIf|todo|fails|failing|fixme)\b|\[""\])|\bx(it|test|describe|context)\(|[{,] ?(skip|todo): ?(?!false)|^(skip|todo): (true|"")|^pending\(|\bprocess\.exit\(0?\)/,
    focusMarker: /\b(it|test|describe|suite|context|specify)(\.\w+)?\.only\b|^f(it|describe)\(|, \{ ?only: ?true/,
  },
  {
    extension: /\.py$/,
    syntax: SYNTAXES.python,
    testPath: /(^|\/)(tests?|test_[^/]*|[^/]*_tests?)\.py$/,
    ignoredScope: /^(class (?!Test)\w+(?<!Mixin|Base|Tests)(\(\))?:|if False\b)/,
    isRedefinable: true,
    testHeader: /^(?:async )?def (test\w*)/,
    skipMarker:
      /\b(mark|pytest|unittest)\.(skip|xfail|importorskip|expectedFailure|exit)|^@(skip|expectedFailure)|\b(skipTest|SkipTest)\b|\b__test__ ?= ?False|\b(sys\.|os\._)exit\(0?\)/,
    focusMarker: /\bmark\.only\b|^def load_tests\(|^(os\._exit|pytest\.exit)\(/,
  },
  {
    extension: /\.go$/,
    syntax: SYNTAXES.go,
    testPath: /(^|\/)(?<!testdata\/)[^_./][^/]*(?<!_(windows|plan9|solaris|aix|js|wasm|ios|android))_test\.go$/,
    testHeader: /^func (?:\(.*?\) )?((?:Test(?!Main\b)|Example|Fuzz)(?![a-z])\w*)/,
    skipMarker: /\.Skip(f|Now)?\(|^\/\/(go:build| \+build)|\b[XP](It|Describe|Context)\(/,
    focusMarker: /\bos\.Exit\(0\)|\bF(It|Describe|Context)\(|^func TestMain\(/,
  },
  {
    extension: /\.rs$/,
    syntax: SYNTAXES.rust,
    testPath: /(^|\/)tests\/|(^|[/_])tests?\.rs$/,
    testHeader: /^(?:mod (\w+);|\w*test\w*!\((\w+)?)/,
    testAnnotation: RUST_TEST_ANNOTATION,
    inlineTestAnnotation: new RegExp(`#\\[cfg\\((all\\()?test\\b|\\nmod tests? \\{|${RUST_TEST_ANNOTATION.source}`),
    skipMarker: /#\[(ignore|should_panic|cfg_attr\(.*\bignore)\b|^#!?\[cfg\((?!test\))|\bprocess::exit\(0\)/,
  },
  {
    extension: /\.(java|kt|groovy|scala)$/,
    syntax: SYNTAXES.jvm,
    testPath: /(^|\/)Test[^/]*$|(Tests?|TestCase|Spec|Suite|IT)\.\w+$/,
    testHeader: /^(?:public void (test\w+)\(|def "(.*?)"\(|(?:test|it|should)\("(.*?)")/,
    testAnnotation: /@([\w.]+\.)?(Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate)\b/,
    skipMarker:
      /@([\w.]+\.)?(Disabled|Enabled|Ignore|PendingFeature)|\bassume(True|False|That)\(|\benabled ?= ?false|\bSystem\.exit\(0\)/,
    focusMarker: /@IgnoreRest\b/,
  },
  {
    extension: /\.(sh|bash|bats)$/,
    syntax: SYNTAXES.shell,
    testPath: /(^|\/)(test[_-][^/]*|[^/]*[._-]test)\.\w+$|\.bats$/,
    testHeader: /^(?:@test (.*) \{|(?:function )?(test\w+) ?\(\))/,
    isRedefinable: true,
    skipMarker: /^(skip\b|exit( 0)?$|set \+e)/,
  },
];

/** Matches a line that checks a result, in any language. */
export const ASSERTION_PATTERN =
  /(\b|_)(assert|expect|verify)\w*|\b(should|require)\.|\.should\b|\bt\.(Error|Fatal|Fail|is|ok|equal|deepEqual|throws|true|false)|\braises\(|\b(eq\w*|check\w*)!?\(|^(\[\[? |test )/;

const TEST_DIRECTORY_PATTERN =
  /(^|[/.])(tests?|specs?|__tests__|__snapshots__|__mocks__|testdata|e2e|cypress)\/|(^|\/)src\/(\w+Test|testFixtures)\//i;
/** Matches snapshots, setup files, and the tests of languages that `TEST_LANGUAGES` does not describe. */
const TEST_FILE_NAME_PATTERN =
  /(^|[._-])(tests?|specs?|conftest)[._-]|\.(snap|bats|feature|t)$|[a-z\d](Tests?|Spec|IT)\.\w+$|^(vitest|jest)[.-]setup\./;
/** Matches the directories of product code, where a name such as `test-results.ts` does not indicate a test. */
const SOURCE_DIRECTORY_PATTERN = /(^|\/)(src|lib|app|pkg|internal|cmd)\//;
const COLOCATED_TEST_PATTERN =
  /[._-](tests?|specs?|test-d|cy)\.\w+$|^(conftest|tests?)\.|^test_.*\.(py|c|cpp)$|\.snap$|Tests?\.\w+$|^test[._-]?(util|helper|setup|support)/;
/** Matches documentation, CI workflows and the JVM's main source set, none of which is a test. */
const NON_TEST_PATTERN =
  /(^|\/)specs?\/.*\.md$|(^|\/)src\/main\/(java|kotlin|groovy|scala|resources)\/|^(\.github|docs?)\/.*\.(md|rst|txt|ya?ml)$|^[^/]*\.(md|rst|txt)$|(^|\/)README[^/]*$/;

export const findTestLanguage = (path: string): TestLanguage | undefined =>
  TEST_LANGUAGES.find(({ extension }) => extension.test(path));

/** Returns true if `path` is a test, or a helper, fixture or snapshot of one. */
export function isTestFile(path: string): boolean {
  if (NON_TEST_PATTERN.test(path)) return false;
  const fileName = path.slice(path.lastIndexOf("/") + 1);
  if (TEST_DIRECTORY_PATTERN.test(path)) return true;
  if (SOURCE_DIRECTORY_PATTERN.test(path)) return COLOCATED_TEST_PATTERN.test(fileName);
  return TEST_FILE_NAME_PATTERN.test(fileName) || hasTestFileName(path);
}

export const hasTestFileName = (path: string): boolean => findTestLanguage(path)?.testPath.test(path) ?? false;
