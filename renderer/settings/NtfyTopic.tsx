import { type ReactElement, useState } from 'react';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { SelectField } from '../components/fields';
import { QrCode } from '../components/QrCode';
import { useLoaded } from '../use-task';

type Phone = 'iphone' | 'android';

const STEPS: Record<Phone, string> = {
  iphone: 'Scan this to open the topic. Copy its name from there, and add it in the ntfy app with +.',
  android: 'Install the ntfy app, then scan this to subscribe.',
};

/** Only ntfy's Android app opens links of its own. */
function linkFor(phone: Phone, { href, host, pathname, protocol }: URL): string {
  return phone === 'iphone' ? href : `ntfy://${host}${pathname}${protocol === 'http:' ? '?secure=false' : ''}`;
}

/** How to subscribe a phone. The topic is a secret, so the window gets it only when this is shown. */
export function NtfyTopic({ name }: { name: string }): ReactElement | null {
  const { value, error, reload } = useLoaded(() => call('ntfyTopicUrl', { name }), name);
  const [phone, setPhone] = useState<Phone>('iphone');
  if (error) return <ErrorNote error={error} retry={reload} />;
  if (value === undefined) return null;
  const url = new URL(value);
  return (
    <div className="subscribe">
      <QrCode text={linkFor(phone, url)} label="QR code of the topic" />
      <div>
        <SelectField
          label="Your phone"
          value={phone}
          onChange={setPhone}
          options={[
            ['iphone', 'iPhone'],
            ['android', 'Android'],
          ]}
        />
        <p>{STEPS[phone]}</p>
        <pre aria-label="Topic">{url.pathname.slice(1)}</pre>
        <p className="small muted">Whoever can read this topic can also press its buttons.</p>
      </div>
    </div>
  );
}
