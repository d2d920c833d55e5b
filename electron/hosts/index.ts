// All that the rest of Lidhop may import from hosts/.
export { bootstrapGate, bundleName, NoNodeError } from './bootstrap';
export { HostConnections } from './connections';
export { Connector, type OpenGate } from './connector';
export type { DriverContext, HostCaller, HostDriver, SandboxHandle } from './driver';
export { localHostFolder } from './local/folder';
export type { HostKey, SshQuestions } from './questions';
export { sshAliases } from './ssh/aliases';
export { sshHostName } from './ssh/host-name';
