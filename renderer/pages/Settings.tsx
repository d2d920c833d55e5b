import type { ReactElement } from 'react';
import { Section } from '../components/Section';
import { Defaults } from '../settings/Defaults';
import { DesktopSettings } from '../settings/DesktopSettings';
import { Hosts } from '../settings/Hosts';
import { Keys } from '../settings/Keys';
import { Notifications } from '../settings/Notifications';
import { Plans } from '../settings/Plans';
import { Repos } from '../settings/Repos';
import { useApp } from '../stores/app';

export function Settings(): ReactElement {
  const { defaults, desktop } = useApp();
  return (
    <div className="page narrow">
      <h1>Settings</h1>
      <Section title="Hosts" about="The machines that sandboxes run on.">
        <Hosts showsLocal />
      </Section>
      <Section
        title="Keys"
        about="A sandbox runs on an API key or your cloud account. The key itself stays outside it, except in some cloud VMs."
      >
        <Keys />
      </Section>
      <Section
        title="Your plan"
        about="A sandbox can also run on your subscription, signed in on a server of your own. A login is never copied."
      >
        <Plans />
      </Section>
      <Section
        title="Phone and chat"
        about="With this computer off, your server tells you of questions and results. With ntfy, you answer by a button."
      >
        <Notifications />
      </Section>
      <Section
        title="Repos"
        about="With automatic handoff on, a working agent moves by itself when this computer sleeps."
      >
        <Repos />
      </Section>
      <Section title="Defaults" about="What a handoff may use, unless you say otherwise.">
        {defaults && <Defaults saved={defaults} />}
      </Section>
      {desktop && (
        <Section title="This app">
          <DesktopSettings desktop={desktop} />
        </Section>
      )}
    </div>
  );
}
