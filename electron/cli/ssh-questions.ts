import type { SshQuestions } from '../engine';
import { askSecret, askYesNo, canAsk } from './questions';
import { printNote } from './terminal';

export function sshQuestions(acceptsHostKey: boolean): SshQuestions {
  return {
    async trustHostKey({ host, type, fingerprint }) {
      if (!acceptsHostKey && !canAsk()) return false;
      printNote(`${host} is new to this computer. Its ${type} key’s fingerprint is `, ['bold', fingerprint]);
      return acceptsHostKey || askYesNo('Trust this key?', false);
    },
    secret: async (prompt) => (canAsk() ? askSecret(prompt) : null),
  };
}
