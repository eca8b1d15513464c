// Colours one line at a time, so that the cost does not grow with the config.
// The inner lines of a comment or a string that spans lines get ordinary colours.

const longestLine = 2000;

const placeholder = String.raw`(?<placeholder>\$\{[^}]*\})`;
const quoted = String.raw`"(?:[^"\\]|\\.)*"`;
const string = String.raw`(?<string>${quoted}|(?<!\w)'[^']*')`;
const literal = String.raw`(?<literal>(?<![^\s\[,:=])(?:-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null)(?=\s*(?:[,\]}#]|$)))`;
const hashComment = String.raw`(?<comment>(?<!\S)#.*)`;
const markup = [String.raw`(?<comment><!--.*?(?:-->|$))`, String.raw`(?<key><[/?!]?[\w:.-]+|[/?]?>)`, String.raw`(?<string>(?<==)(?:"[^"]*"|'[^']*'))`, placeholder];

/** @type {Record<string, string[]>} The name of the group that matches is the token's class. */
const grammars = {
  json: [String.raw`(?<key>${quoted}(?=\s*:))`, string, literal, placeholder],
  yaml: [hashComment, String.raw`(?<key>(?<=^\s*(?:- +)*)(?:${quoted}|(?!- )[^\s#"'{\[][^#]*?)(?=:(?:\s|$)))`, string, placeholder, literal],
  properties: [String.raw`(?<comment>^\s*[#!].*)`, String.raw`(?<key>^\s*(?:[^\s=:\\]|\\.)+)`, placeholder, literal],
  toml: [hashComment, String.raw`(?<key>^\s*(?:\[.*\](?=\s*(?:#|$))|[\w."'-]+(?=\s*=)))`, string, placeholder, literal],
  xml: markup,
  html: markup,
};

const patterns = new Map(Object.entries(grammars).map(([language, rules]) => [language, new RegExp(rules.join('|'), 'g')]));

/**
 * @param {string} line
 * @param {string} language
 * @returns {(string | HTMLElement)[]}
 */
export function highlight(line, language) {
  const pattern = patterns.get(language);
  if (!pattern || line.length > longestLine) return [line];
  /** @type {(string | HTMLElement)[]} */
  const parts = [];
  let end = 0;
  for (const match of line.matchAll(pattern)) {
    const [className] = Object.entries(match.groups ?? {}).find(([, text]) => text !== undefined) ?? [''];
    parts.push(line.slice(end, match.index), Object.assign(document.createElement('span'), { className, textContent: match[0] }));
    end = match.index + match[0].length;
  }
  return [...parts, line.slice(end)];
}
