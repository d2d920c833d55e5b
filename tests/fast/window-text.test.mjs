import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { colourer, rowsOf } from '../../renderer/review/diff-rows';
import { clipMiddle } from '../../shared/text/plain-text';
import { withoutMarkdown } from '../../shared/view/markdown-text';
import { forWindow } from '../../shared/view/window-text';

const ROOT = join(import.meta.dirname, '../..');
/** Their words are for a terminal or an agent, or can't come about in the window. */
const NOT_FOR_THE_WINDOW =
  /(^|\/)(cli|mcp)\/|window-text|notify\/message|fence|push-notes|pull-request-command|host-form|instructions\.ts/;
const OTHER_PROGRAMS = /`(claude|sbx) [^`]*`|--plugin-dir|--add-dir|git config .*|`lidhop guard`/g;

/** The sentences in a source file, with X for each value in them. */
function sentencesIn(path) {
  const found = [];
  const visit = (node) => {
    if (ts.isStringLiteralLike(node)) found.push(node.text);
    if (ts.isTemplateExpression(node))
      found.push([node.head, ...node.templateSpans.map(({ literal }) => literal)].map(({ text }) => text).join('X'));
    ts.forEachChild(node, visit);
  };
  visit(ts.createSourceFile(path, readFileSync(join(ROOT, path), 'utf8'), ts.ScriptTarget.Latest));
  return found.filter((text) => /^([A-Z][a-z]* |`lidhop )/.test(text) && !text.includes('\n'));
}

test('no message of Lidhop’s names a command or a flag in the window', () => {
  const namesCommand = (text) => /\blidhop [a-z]|\s--[a-z]/.test(text.replace(OTHER_PROGRAMS, ''));
  const sentences = ['electron', 'shared']
    .flatMap((folder) =>
      readdirSync(join(ROOT, folder), { recursive: true }).map((path) => `${folder}/${path.replaceAll('\\', '/')}`),
    )
    .filter((path) => path.endsWith('.ts') && !NOT_FOR_THE_WINDOW.test(path))
    .flatMap(sentencesIn)
    .filter(namesCommand);
  expect(sentences.length).toBeGreaterThan(100);
  expect(sentences.map(forWindow).filter(namesCommand)).toEqual([]);
});

test.each([
  ['Run `lidhop back calm-otter` first.', 'Use “Bring back” first.'],
  ['Save a working one with `lidhop key set claude`.', 'Save a working one in Settings.'],
  ['It failed: `npm test --env ci` exited with 1.', 'It failed: `npm test --env ci` exited with 1.'],
])('%s reads well in the window', (text, shown) => {
  expect(forWindow(text)).toBe(shown);
});

test('long output keeps its start and its end, and Markdown loses only its marks', () => {
  const clipped = clipMiddle(`start${'.'.repeat(1000)}3 failed`, 100);
  expect([clipped.length, clipped]).toEqual([100, expect.stringMatching(/^start.*…\n.*3 failed$/s)]);
  expect(withoutMarkdown('## Done\n\n**All** of `a*b*c`, __init__.py and 2 * 3 * 4.\n- [x](https://x.test)')).toBe(
    'Done\n\nAll of a*b*c, __init__.py and 2 * 3 * 4.\n- x (https://x.test)',
  );
});

test('a diff’s rows have both sides’ numbers, and colours that span lines', () => {
  const rows = rowsOf(
    '@@ -1,3 +1,3 @@\n /* a\r\n--- b\n+c\n */\n@@ -9 +9 @@\n-x\n\\ No newline at end of file\n+\x1by\n',
  );
  expect(rows.map(({ kind, before, after, text }) => [kind, before, after, text])).toEqual([
    ['same', 1, 1, '/* a'],
    ['removed', 2, undefined, '-- b'],
    ['added', undefined, 2, 'c'],
    ['same', 3, 3, '*/'],
    ['gap', undefined, undefined, ''],
    ['removed', 9, undefined, 'x'],
    ['added', undefined, 9, '\\x1by'],
  ]);
  expect([colourer(rows, 'a.ts')(2), colourer(rows, 'a.unknown')(2)]).toEqual([
    [{ text: 'c', className: 'hljs-comment' }],
    [{ text: 'c', className: '' }],
  ]);
});
