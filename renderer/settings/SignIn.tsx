import { type ReactElement, useEffect, useState } from 'react';
import { plainText } from '../../shared/text/plain-text';
import { callWithoutReply, openLink } from '../bridge';
import { Form, TextField } from '../components/fields';
import { Status } from '../components/Status';

/** What an agent's own sign-in has printed, its link, and a line to answer it in. Leaving the page cancels it. */
export function SignIn({ pane, printed }: { pane: string; printed: string }): ReactElement {
  const [code, setCode] = useState('');
  useEffect(() => () => callWithoutReply('cancelSignIn', { pane }), [pane]);
  const text = plainText(printed).trim();
  const link = /https:\/\/\S+/.exec(text)?.[0];
  const send = (): void => {
    callWithoutReply('typeInSignIn', { pane, line: code });
    setCode('');
  };
  return (
    <div className="below stack">
      {text === '' ? (
        <Status tone="busy" text="Starting the sign-in" />
      ) : (
        <pre className="sign-in" role="log" aria-label="What the sign-in says" tabIndex={0}>
          {text}
        </pre>
      )}
      {link && (
        <Form className="inline" onSubmit={send}>
          <button type="button" className="button primary" onClick={() => openLink(link)}>
            Open the link
          </button>
          {/paste/i.test(text) && (
            <>
              <TextField label="The code from that page" type="password" required value={code} onChange={setCode} />
              <button className="button">Send</button>
            </>
          )}
        </Form>
      )}
    </div>
  );
}
