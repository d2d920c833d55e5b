export type { HostKey, SshQuestions } from '../questions';
