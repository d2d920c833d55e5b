import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { applyEdits, type JSONPath, modify, parse, type ParseError } from 'jsonc-parser';
import writeFileAtomic from 'write-file-atomic';
import { LidhopError } from '../../shared/model/errors';
import { readJsonText } from './json-text';

/** A user's JSON file, changed in place: their other settings, comments, layout, mode and symlink all stay. */
export class JsonFile {
  private constructor(
    private readonly path: string,
    private readonly original: string,
    private text: string,
  ) {}

  static async open(path: string): Promise<JsonFile> {
    const saved = await readJsonText(path);
    const errors: ParseError[] = [];
    const value: unknown = parse(saved, errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? {};
    if (errors.length > 0 || typeof value !== 'object' || Array.isArray(value))
      throw new LidhopError('bad_settings', `${path} is not valid JSON, so Lidhop left it alone.`);
    const text = saved.trim() === '' ? '{}\n' : saved;
    return new JsonFile(path, text, text);
  }

  get value(): unknown {
    return parse(this.text, [], { allowTrailingComma: true }) as unknown;
  }

  /** An undefined `value` removes the entry. The index -1 appends to a list. */
  set(place: JSONPath, value: unknown): void {
    const indent = /^[ \t]+(?=")/m.exec(this.text)?.[0] ?? '  ';
    const formattingOptions = { insertSpaces: indent[0] === ' ', tabSize: indent[0] === ' ' ? indent.length : 4 };
    this.text = applyEdits(this.text, modify(this.text, place, value, { formattingOptions }));
  }

  /** Writes the file if it has changed, and returns whether it had. */
  async save(): Promise<boolean> {
    if (this.text === this.original) return false;
    await mkdir(dirname(this.path), { recursive: true, mode: 0o700 });
    await writeFileAtomic(this.path, this.text);
    return true;
  }
}
