// Codex gives an MCP server almost no environment, and may be set to give commands little more.
import { isSecretName } from '../secret-values';

/** The variables by which a program finds the sandbox's tools, proxy, certificates and registries. */
const SANDBOX_VARIABLE =
  /^(?:PATH|HOME|LANG|LIDHOP_SANDBOX|\w+_(?:PROXY|HOME|ROOT|CA_BUNDLE)|GO(?:PROXY|PATH|ROOT|FLAGS|SUMDB|MODCACHE|TOOLCHAIN)|NODE_EXTRA_CA_CERTS|(?:npm_config|pnpm|yarn|corepack|pip|uv|cargo|rustup|mise|xdg|ssl_cert)_\w+)$/i;

export const isSandboxVariable = (name: string): boolean =>
  SANDBOX_VARIABLE.test(name) && !isSecretName(name) && name !== 'CODEX_HOME';

export const sandboxVariablesIn = (env: NodeJS.ProcessEnv): Record<string, string> =>
  Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) => (value && isSandboxVariable(name) ? [[name, value]] : [])),
  );
