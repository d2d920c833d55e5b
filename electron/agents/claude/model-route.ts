// The variables that decide where Claude Code's calls go from a sandbox, and so who pays.
import type { Platform, PlatformName } from '../../../shared/model/payment';
import type { LaunchContext } from '../sandbox-agent';
import { textAt } from '../../system/json-rows';
import { loginVariables } from './login';

type Variables = Record<string, string>;

/** Any of these would outrank the login, or send it elsewhere. An empty one counts as not set. */
const WITHOUT_OTHER_ACCOUNTS: Variables = Object.fromEntries(
  [
    ...['API_KEY', 'AUTH_TOKEN', 'BASE_URL', 'CUSTOM_HEADERS', 'PROFILE'].map((name) => `ANTHROPIC_${name}`),
    ...['BEDROCK', 'VERTEX', 'FOUNDRY', 'MANTLE', 'ANTHROPIC_AWS', 'GATEWAY'].map((name) => `CLAUDE_CODE_USE_${name}`),
    'CLAUDE_CODE_OAUTH_TOKEN',
  ].map((name) => [name, '']),
);

const THROUGH_PLATFORM: Record<PlatformName, (launch: LaunchContext, platform: Platform) => Variables> = {
  bedrock: ({ modelUrl, placeholderKey, env }, { region }) => ({
    CLAUDE_CODE_USE_BEDROCK: '1',
    ANTHROPIC_BEDROCK_BASE_URL: modelUrl,
    AWS_BEARER_TOKEN_BEDROCK: placeholderKey,
    // The agent's commands read it too, so one that the user passed in holds.
    AWS_REGION: env.AWS_REGION ?? region,
  }),
  vertex: ({ modelUrl, placeholderKey }, { region }) => ({
    CLAUDE_CODE_USE_VERTEX: '1',
    ANTHROPIC_VERTEX_BASE_URL: `${modelUrl}/v1`,
    CLAUDE_CODE_SKIP_VERTEX_AUTH: '1',
    ANTHROPIC_CUSTOM_HEADERS: `x-api-key: ${placeholderKey}`,
    CLOUD_ML_REGION: region,
    // The warden puts the real one in.
    ANTHROPIC_VERTEX_PROJECT_ID: 'lidhop',
  }),
};

function throughPlatform(launch: LaunchContext, platform: Platform): Variables {
  // An account may have only some models, and its users often choose theirs in their shell.
  const model = textAt(launch.session.permissions, 'platformModel');
  return { ...THROUGH_PLATFORM[platform.name](launch, platform), ...(model && { ANTHROPIC_MODEL: model }) };
}

export function routeVariables(launch: LaunchContext): Variables {
  const { login, spec, modelUrl, placeholderKey } = launch;
  if (login) return { ...WITHOUT_OTHER_ACCOUNTS, ...loginVariables(login) };
  return {
    ...(spec.platform
      ? throughPlatform(launch, spec.platform)
      : { ANTHROPIC_BASE_URL: modelUrl, ANTHROPIC_API_KEY: placeholderKey }),
    // Keeps any settings file from choosing another API or key. It would keep a login from being used too.
    CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: '1',
    // On a plan this would wait for a limit's end unseen, even one after the deadline.
    CLAUDE_CODE_RETRY_WATCHDOG: '1',
  };
}

/** For `--settings`, which outranks the repo's even if the agent changes those. */
export const routeSettings = (launch: LaunchContext): { apiKeyHelper?: string; env?: Variables } =>
  launch.login ? { apiKeyHelper: '', env: routeVariables(launch) } : {};
