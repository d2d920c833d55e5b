import { type ReactElement, useState } from 'react';
import type { SshQuestion } from '../../shared/protocol/app-api';
import { plainLine } from '../../shared/text/plain-text';
import { callWithoutReply } from '../bridge';
import { TextField } from '../components/fields';
import { CancelButton, Dialog } from './Dialog';

export function SshQuestionDialog({ question }: { question: SshQuestion }): ReactElement {
  const [secret, setSecret] = useState('');
  const decline = (): void => callWithoutReply('answer', { value: false });
  const isHostKey = question.kind === 'hostKey';
  return (
    <Dialog
      title={isHostKey ? `Trust ${plainLine(question.host)}?` : 'SSH is asking'}
      about={
        isHostKey
          ? 'This computer has not met this host before. Compare its fingerprint with the server’s own.'
          : undefined
      }
      onClose={decline}
      onSubmit={() => callWithoutReply('answer', { value: isHostKey || secret })}
      footer={
        <>
          <CancelButton onClick={decline} />
          <button className="button primary">{isHostKey ? 'Trust this key' : 'Continue'}</button>
        </>
      }
    >
      {isHostKey ? (
        <pre>{plainLine(`${question.type} ${question.fingerprint}`)}</pre>
      ) : (
        <TextField label={plainLine(question.prompt)} type="password" value={secret} onChange={setSecret} />
      )}
    </Dialog>
  );
}
