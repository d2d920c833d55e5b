import * as z from 'zod';
import type { ProjectFolder } from '../model/project-folder';
import { isWithin } from '../model/repo-path';

const patterns = z.array(z.string()).default([]);
const packageSchema = z.object({ workspaces: z.union([patterns, z.object({ packages: patterns })]) });
const membersSchema = z.object({ workspace: z.object({ members: patterns, exclude: patterns }) });
const pyprojectSchema = z.object({ tool: z.object({ uv: membersSchema }) });

/** The list under `packages` in pnpm-workspace.yaml, written in a block or in brackets. */
function pnpmPackages(yaml = ''): string[] {
  const list = /^packages\s*:(.*(?:\r?\n(?![a-z]).*)*)/m.exec(yaml.replace(/(?:^|\s)#.*/gm, ''))?.[1] ?? '';
  return list.split(/[\r\n,[\]]+/).flatMap((item) => item.replace(/^\s*(?:-\s+)?["']?|["']?\s*$/g, '') || []);
}

function withExclusions(table?: z.infer<typeof membersSchema>): string[] {
  const { members = [], exclude = [] } = table?.workspace ?? {};
  return [...members, ...exclude.map((pattern) => `!${pattern}`)];
}

/** The patterns by which a workspace's root names its members. One that starts with `!` leaves folders out. */
export const MEMBER_PATTERNS: Record<'js' | 'uv' | 'cargo', (root: ProjectFolder) => string[]> = {
  js(root) {
    const listed = packageSchema.safeParse(root.data('package.json')).data?.workspaces ?? [];
    return [...('packages' in listed ? listed.packages : listed), ...pnpmPackages(root.text('pnpm-workspace.yaml'))];
  },
  uv: (root) => withExclusions(pyprojectSchema.safeParse(root.data('pyproject.toml')).data?.tool.uv),
  cargo: (root) => withExclusions(membersSchema.safeParse(root.data('Cargo.toml')).data),
};

function matches(pattern: string[], path: string[]): boolean {
  const [first, ...rest] = pattern;
  const [name, ...below] = path;
  if (first === '**') return matches(rest, path) || (name !== undefined && matches(pattern, below));
  if (first === undefined || name === undefined) return first === name;
  const [start = '', ...others] = first.split('*');
  const isMatch = others.length === 0 ? first === name : name.startsWith(start) && name.endsWith(others.at(-1) ?? '');
  return isMatch && matches(rest, below);
}

export function isMemberOf(root: ProjectFolder, memberPatterns: string[], { path }: ProjectFolder): boolean {
  if (path === root.path || !isWithin(root.path, path)) return false;
  const namesOf = (text: string): string[] => text.split('/').filter((name) => name !== '' && name !== '.');
  const inner = namesOf(path.slice(root.path.length));
  const matching = memberPatterns.filter((pattern) => matches(namesOf(pattern.replace(/^!/, '')), inner));
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith('!'));
}
