import type { Permissions } from '../../../shared/model/agents';
import { asRow, at, type Row, textAt } from '../../system/json-rows';

const SANDBOX_MODES = ['read-only', 'workspace-write', 'danger-full-access'];
const APPROVAL_POLICIES = ['untrusted', 'on-request', 'never'];

export function sandboxModeOf(permissions: Permissions): string {
  return SANDBOX_MODES.find((mode) => mode === permissions.sandbox) ?? 'workspace-write';
}

export function approvalPolicyOf(permissions: Permissions): string {
  return APPROVAL_POLICIES.find((policy) => policy === permissions.approval) ?? 'on-request';
}

export const isPlanning = (permissions: Permissions): boolean =>
  textAt(permissions, 'thread', 'collaboration_mode', 'mode') === 'plan';

/** What Codex itself records for each of its sandbox modes. */
function profileFor(mode: string, cwd: string): Row {
  if (mode === 'danger-full-access') return { type: 'disabled' };
  const special = (kind: string, access: string): Row => ({ path: { type: 'special', value: { kind } }, access });
  const readOnly = ['.git', '.agents', '.codex'].map((name) => ({
    path: { type: 'path', path: `${cwd}/${name}` },
    access: 'read',
    missing_path_behavior: 'skip',
  }));
  const writable = [
    { path: { type: 'path', path: cwd }, access: 'write' },
    special('slash_tmp', 'write'),
    special('tmpdir', 'write'),
    ...readOnly,
  ];
  const entries = [special('root', 'read'), ...(mode === 'read-only' ? [] : writable)];
  return { type: 'managed', file_system: { type: 'restricted', entries }, network: 'restricted' };
}

/** The thread's settings as they were on the laptop, or the nearest standard ones if the thread returns to another folder. */
export function laptopSettings(permissions: Permissions, cwd: string): Row {
  const saved = asRow(permissions.thread);
  if (saved?.cwd === cwd) return saved;
  const model = textAt(permissions, 'model') ?? '';
  return {
    model,
    model_provider_id: permissions.provider,
    approval_policy: approvalPolicyOf(permissions),
    approvals_reviewer: 'user',
    permission_profile: profileFor(sandboxModeOf(permissions), cwd),
    cwd,
    runtime_workspace_roots: [cwd],
    collaboration_mode: at(saved, 'collaboration_mode') ?? {
      mode: 'default',
      settings: { model, reasoning_effort: null, developer_instructions: null },
    },
    disabled_plugin_ids: [],
  };
}
