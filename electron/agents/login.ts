// How an agent runs on the user's plan. Lidhop only decides where the login's file is, and never opens it.
import type { PlanFault, PlanTokens } from '../../shared/model/payment';
import type { Row } from '../system/json-rows';
import type { AgentCommand } from './sandbox-agent';

export interface AgentLogin {
  /** The file in the agent's own folder in which its sign-in leaves the login. */
  file: string;
  /** The arguments of its own sign-in and sign-out, which must work with no browser. */
  signIn: string[];
  signOut: string[];
  /** What it has to reach on port 443, whatever the network policy. */
  hosts: string[];
  /** Where it refreshes the login, if it doesn't keep two of its processes from doing that at once. */
  unlockedRefreshHost?: string;
  /** Its smallest call on the login in the folder `login`, with the empty folder `home` as its own. */
  prepareTrial: (folders: { home: string; login: string }) => Promise<AgentCommand>;
  /** Why that call failed, going by the JSON lines that it printed. */
  trialFault: (rows: readonly Row[]) => (PlanFault & { detail: string }) | undefined;
  /** Every row of a transcript that counts tokens holds this text. */
  usageMark: string;
  /** Several rows may be about the same call. The last one holds. */
  usageIn: (row: Row) => (PlanTokens & { callId: string }) | undefined;
}
