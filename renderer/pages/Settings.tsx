import { type ReactElement, useEffect } from 'react';
import { Section } from '../components/Section';
import { Computer } from '../settings/Computer';
import { Defaults } from '../settings/Defaults';
import { Hosts } from '../settings/Hosts';
import { Keys } from '../settings/Keys';
import { Notifications } from '../settings/Notifications';
import { Plans } from '../settings/Plans';
import { Repos } from '../settings/Repos';
import { Upkeep } from '../settings/Upkeep';
import { useApp } from '../stores/app';
import type { SettingsSection } from '../stores/navigation';

export function Settings({ section }: { section?: SettingsSection }): ReactElement {
  const defaults = useApp((state) => state.defaults);
  useEffect(() => {
    if (section) document.getElementById(section)?.scrollIntoView();
  }, [section]);
  return (
    <div className="page narrow">
      <h1>Settings</h1>
      <Section title="Hosts" anchor="hosts" about="The machines that sandboxes run on.">
        <Hosts showsLocal />
      </Section>
      <Section
        title="Keys"
        anchor="keys"
        about="A sandbox runs on an API key or your cloud account. The key itself stays outside it, except in some cloud VMs."
      >
        <Keys isBrief={false} />
      </Section>
      <Section
        title="Your plan"
        anchor="plan"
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
        anchor="repos"
        about="With automatic handoff on, a working agent moves by itself when this computer sleeps."
      >
        <Repos />
      </Section>
      <Section title="Defaults" anchor="defaults" about="What a handoff may use, unless you say otherwise.">
        {defaults && <Defaults saved={defaults} />}
      </Section>
      <Section title="This computer">
        <Computer />
      </Section>
      <Section title="If something is wrong">
        <Upkeep />
      </Section>
    </div>
  );
}
