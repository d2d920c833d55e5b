import * as z from 'zod';
import { agentSchema, sessionIdSchema } from '../model/agent-schemas';
import type { ErrorReport } from '../model/errors';
import { hostNameSchema } from '../model/host';
import { NETWORK_MODES } from '../model/network-policy';
import { NOTIFY_KINDS, type NotifyTargetView } from '../model/notify';
import { authSchema, platformNameSchema } from '../model/payment';
import { type ListeningPort, portSchema } from '../model/ports';
import { answerSchema } from '../model/question';
import { sandboxIdSchema as id } from '../model/spec';
import type { Spending } from '../model/spending';
import { TAKEOVERS, type Terms, typedTermsSchema as terms } from '../model/terms';
import type { LidFacts, Protection } from '../rules/protection';
import { SIDES, STRATEGIES } from '../rules/return-plan';
import type { ListedNotice, Notice } from '../view/notice';
import type { Report } from '../view/report';
import { COMPARISONS, type FileDiff, type SandboxChanges } from '../view/review-views';
import type { ForgeTokenView, HostView, KeyView, SandboxView } from '../view/views';
import type { HandoffPreview, SessionView } from '../view/handoff-views';
import type { RepoHistory, ReturnResult, UndoResult } from '../view/return-views';
import { type Check, TERMINAL_KINDS, terminalSizeSchema } from './calls';

// The one API between the renderer and the rest. Electron carries it over IPC, and `lidhop ui` over a WebSocket.

export type SshQuestion =
  { kind: 'hostKey'; host: string; type: string; fingerprint: string } | { kind: 'secret'; prompt: string };

export interface AutoRepo {
  repo: string;
  host: string;
  terms: Terms;
  takeover: (typeof TAKEOVERS)[number];
  autoReturn: boolean;
  /** It was agreed to under an earlier release, so the agents' hooks, MCP servers and plugins stay behind. */
  needsRenewal: boolean;
}

/** All that the window and the tray show. It never holds a key. */
export interface AppState {
  isLoaded: boolean;
  sessions: SessionView[];
  protections: Protection[];
  guard: LidFacts['guard'];
  sandboxes: SandboxView[];
  /** What happened while the user was away, until they dismiss it. */
  reports: Report[];
  /** The unread ones, newest first. */
  notices: ListedNotice[];
  /** By sandbox, the last checkpoint that has reached this computer. */
  pulled: Partial<Record<string, string>>;
  /** By session id. */
  titles: Partial<Record<string, string>>;
  /** What is being done to a session, sandbox or host right now, by its id. */
  busy: Record<string, { doing: string; detail: string; isMove: boolean }>;
  hosts: HostView[];
  keys: KeyView[];
  forgeTokens: ForgeTokenView[];
  notifyTargets: NotifyTargetView[];
  autoRepos: AutoRepo[];
  /** Tells a page that shows a history to load it again. */
  historyChangedAt: number;
  defaults: (Terms & { dailyBudget: number | null; leaseMs: number }) | null;
  /** The desktop app's own settings, and the version of an update that is ready. Null in a browser. */
  desktop: { launchesAtLogin: boolean; hasCommand: boolean; update: string | null } | null;
  question: SshQuestion | null;
  problem: ErrorReport | null;
}

export const INITIAL_STATE: AppState = {
  isLoaded: false,
  sessions: [],
  protections: [],
  guard: null,
  sandboxes: [],
  reports: [],
  notices: [],
  pulled: {},
  titles: {},
  busy: {},
  hosts: [],
  keys: [],
  forgeTokens: [],
  notifyTargets: [],
  autoRepos: [],
  historyChangedAt: 0,
  defaults: null,
  desktop: null,
  question: null,
  problem: null,
};

/** Where the tray or a notification sends the window. */
export type WindowDestination =
  | { to: 'sandbox' | 'bringBack' | 'raiseBudget'; id: string }
  | { to: 'handOff'; session: SessionView }
  | { to: 'overview' };

const params = z.strictObject;
const text = z.string().max(100_000);
const name = hostNameSchema;
/** One of a sandbox's sessions. Left out, it is the first, or for a log all of them. */
const sessionId = sessionIdSchema.optional();
const pane = z.uuid();
const choices = { host: name.optional(), terms, trustsRepo: z.boolean() };
/** The rules that the user has agreed to go without, each by `nameOfItem`. */
const droppedRules = z.array(text).optional();
/** With no `session`, a new one is started. With `isAlone`, the repo's other sessions at work stay here. */
const handoff = {
  ...choices,
  repo: text,
  agent: agentSchema,
  session: sessionIdSchema.optional(),
  isAlone: z.boolean(),
};
const hostFields = {
  destination: text,
  provider: text,
  identity: text,
  rate: text,
  isolation: text,
  image: text,
  tools: z.array(text),
};
const returning = { id, folder: text.optional(), offline: z.boolean().optional() };
const auto = {
  ...choices,
  repo: text,
  prompt: text.optional(),
  takeover: z.enum(TAKEOVERS).optional(),
  autoReturn: z.boolean().optional(),
};

/** Every request is validated against this before it is carried out. */
export const APP_CALLS = {
  hello: params({}),
  answer: params({ value: z.union([z.boolean(), text]) }),
  openLink: params({ url: z.url({ protocol: /^https?$/ }) }),
  setLaunchAtLogin: params({ isOn: z.boolean() }),
  installCommand: params({}),
  installUpdate: params({}),
  quit: params({}),
  readNotices: params({ keys: z.array(text) }),
  dismissReports: params({ ids: z.array(id) }),

  shellStatus: params({}),
  addShellInit: params({}),
  registerMcp: params({}),
  diagnose: params({}),
  testLid: params({}),
  tryRoundTrips: params({}),
  bugReport: params({}),
  uninstall: params({}),

  sshAliases: params({}),
  addHost: params({ ...hostFields, key: text })
    .partial()
    .extend({ name: text }),
  editHost: params(hostFields).partial().extend({ name }),
  logIn: params({ name, key: text }),
  setFallback: params({ name, isOn: z.boolean() }),
  setKeepKeys: params({ name, isOn: z.boolean() }),
  setHostAuth: params({ name, auth: authSchema }),
  /** What the agent prints comes as the pane's text. Answers when it has signed in. */
  signIn: params({ name, agent: agentSchema, pane }),
  typeInSignIn: params({ pane, line: text }),
  cancelSignIn: params({ pane }),
  signOut: params({ name, agent: agentSchema, force: z.boolean() }),
  checkHost: params({ name }),
  setUpHost: params({ name }),
  removeHost: params({ name, force: z.boolean() }),
  setDefaultHost: params({ name }),
  setKey: params({ agent: agentSchema, key: text, baseUrl: text, headers: text.optional() }),
  setPlatformKey: params({ name: platformNameSchema, key: text, region: text, project: text, baseUrl: text }),
  removeKey: params({ agent: agentSchema, platform: platformNameSchema.optional() }),
  setForgeToken: params({ baseUrl: text, token: text }),
  removeForgeToken: params({ baseUrl: text }),
  addNotifyTarget: params({ kind: z.enum(NOTIFY_KINDS), url: text, token: text, titlesOnly: z.boolean() }),
  removeNotifyTarget: params({ name: text }),
  testNotifyTarget: params({ name: text }),
  ntfyTopicUrl: params({ name: text }),
  saveDefaults: params({ terms, dailyBudget: text.optional(), lease: text.optional() }),
  recentRepos: params({}),
  previewAuto: params(auto),
  turnAutoOn: params({ ...auto, droppedRules }),
  turnAutoOff: params({ repo: text }),
  selfHandoffStatus: params({ repo: text }),
  /** Without `accepted`, it fails with what the user would be agreeing to. */
  allowSelfHandoff: params({ repo: text, accepted: z.boolean() }),
  denySelfHandoff: params({ repo: text }),
  previewRehearsal: params({ ...choices, repo: text }),
  /** `command` is for the sandbox's shell. */
  rehearse: params({ ...choices, repo: text, command: text }),

  previewHandoff: params(handoff),
  handOff: params({ ...handoff, prompt: text, droppedRules }),
  cancel: params({ id: text }),
  previewReturn: params(returning),
  changes: params({ id }),
  fileDiff: params({ id, path: text, comparison: z.enum(COMPARISONS) }),
  /** `accepted` are the keys of the warnings that the user has seen. Any other warning stops the return. */
  bringBack: params({
    ...returning,
    strategy: z.enum(STRATEGIES),
    picks: z.array(z.tuple([text, z.enum(SIDES)])),
    keep: z.boolean(),
    accepted: z.array(text),
  }),
  /** Changes nothing if there would be a conflict or a warning. */
  bringBackIfClean: params({ id }),
  resolveConflicts: params({ id }),
  history: params({}),
  /** Reverses the entry, and every later one of its repo. */
  undo: params({ repo: text, entry: text, accepted: z.boolean() }),
  reopen: params({ id, sessionId }),

  control: params({ id, action: z.enum(['pause', 'resume', 'stop', 'keep']) }),
  recover: params({ id, host: name.optional() }),
  remove: params({ id, force: z.boolean() }),
  extend: params({ id, by: text.optional(), budget: text.optional() }),
  changeNetwork: params({ id, mode: z.enum(NETWORK_MODES).optional(), allow: z.array(text), remove: z.array(text) }),
  /** `here` is a full path on this computer, and `there` is from the sandbox's repo folder. */
  copyFiles: params({ id, direction: z.enum(['from', 'to']), here: text, there: text }),
  send: params({ id, sessionId, instructionId: text.optional(), prompt: text }),
  cancelInstruction: params({ id, instructionId: text }),
  answerQuestion: params({ id, questionId: text, answer: answerSchema }),
  spending: params({}),
  ports: params({ id }),
  openPort: params({ id, port: portSchema }),

  openTerminal: params({ id, sessionId, kind: z.enum(TERMINAL_KINDS) }),
  /** Answers when the view ends. */
  view: params({ id, sessionId, pane, kind: z.enum(['log', ...TERMINAL_KINDS]), size: terminalSizeSchema }),
  type: params({ pane, keys: z.string().max(10_000_000), isBinary: z.boolean() }),
  resize: params({ pane, size: terminalSizeSchema }),
  acknowledge: params({ pane, length: z.number().nonnegative() }),
  closeView: params({ pane }),
};

export type AppMethod = keyof typeof APP_CALLS;
export type AppParams<M extends AppMethod> = z.infer<(typeof APP_CALLS)[M]>;

/** What a dialog shows before a handoff, or before automatic handoff is turned on. */
export interface HandoffProposal {
  preview: HandoffPreview;
  terms: Terms;
  /** What the repo's own file asks for beyond the user's defaults. */
  repoExtras: string[];
  /** What would stop a handoff. */
  obstacles: ErrorReport[];
}

interface Results {
  hello: { state: AppState; destination: WindowDestination | null };
  installCommand: string;
  /** Null for a shell that Lidhop doesn't know. */
  shellStatus: { file: string; isAdded: boolean } | null;
  registerMcp: string[];
  diagnose: { name: string; checks: Check[] }[];
  testLid: Check[];
  /** `report` is as that of `bugReport`. */
  tryRoundTrips: { trips: { name: string; checks: Check[] }[]; report: string };
  bugReport: string;
  sshAliases: string[];
  logIn: Check[];
  addHost: { isAdded: boolean; checks: Check[] };
  editHost: Check[];
  setKeepKeys: Check[];
  checkHost: Check[];
  setUpHost: Check[];
  setKey: { warning: string | null };
  setForgeToken: { warning: string | null };
  addNotifyTarget: { name: string; warnings: string[] };
  removeNotifyTarget: { warnings: string[] };
  /** One for each host. */
  testNotifyTarget: Check[];
  ntfyTopicUrl: string;
  recentRepos: string[];
  previewAuto: HandoffProposal & Pick<AutoRepo, 'takeover' | 'autoReturn'> & { isOn: boolean; prompt: string };
  turnAutoOn: string[];
  turnAutoOff: string[];
  selfHandoffStatus: 'allowed' | 'denied' | 'asks';
  previewRehearsal: HandoffProposal;
  rehearse: { checks: Check[]; missing: string[]; output: string };
  previewHandoff: HandoffProposal;
  handOff: SandboxView;
  previewReturn: ReturnResult;
  changes: SandboxChanges | null;
  fileDiff: FileDiff;
  bringBack: ReturnResult;
  bringBackIfClean: { isHome: boolean };
  history: RepoHistory[];
  undo: UndoResult;
  control: string[];
  recover: string[];
  copyFiles: string[];
  spending: Spending[];
  ports: ListeningPort[];
  /** The address at which this computer now serves it. */
  openPort: string;
}
export type AppResult<M extends AppMethod> = M extends keyof Results ? Results[M] : unknown;

export type AppReply = { result: unknown } | { error: ErrorReport };

export type AppEvent =
  | { kind: 'state'; state: AppState }
  | { kind: 'gone'; problem: ErrorReport }
  | { kind: 'notice'; notice: Notice }
  | { kind: 'navigate'; destination: WindowDestination }
  | { kind: 'text'; pane: string; text: string }
  | { kind: 'link'; pane: string; isUp: boolean };

/** The renderer's only connection to the rest of the app. */
export interface Bridge {
  call(method: AppMethod, params: unknown): Promise<AppReply>;
  onEvent(listener: (event: AppEvent) => void): void;
}
