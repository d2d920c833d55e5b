import { type ReactElement, useState } from 'react';
import type { Question } from '../../shared/protocol/app-api';
import { plainLine } from '../../shared/text/plain-text';
import { post } from '../bridge';
import { TextField } from '../components/fields';
import { CancelButton, Dialog } from './Dialog';

export function QuestionDialog({ question }: { question: Question }): ReactElement {
  const [secret, setSecret] = useState('');
  const decline = (): void => post('answer', { value: false });
  const isKey = question.kind === 'hostKey';
  return (
    <Dialog
      title={isKey ? `Trust ${plainLine(question.host)}?` : 'SSH is asking'}
      about={
        isKey ? 'This computer has not met this host before. Compare its fingerprint with the server’s own.' : undefined
      }
      onClose={decline}
      onSubmit={() => post('answer', { value: isKey || secret })}
      footer={
        <>
          <CancelButton onClick={decline} />
          <button className="button primary">{isKey ? 'Trust this key' : 'Continue'}</button>
        </>
      }
    >
      {isKey ? (
        <pre>{plainLine(`${question.type} ${question.fingerprint}`)}</pre>
      ) : (
        <TextField label={plainLine(question.prompt)} type="password" value={secret} onChange={setSecret} />
      )}
    </Dialog>
  );
}
