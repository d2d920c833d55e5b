import MarkedReact, { type ReactRenderer } from 'marked-react';
import { memo, type ReactElement } from 'react';
import { plainText } from '../../shared/text/plain-text';
import { openLink } from '../bridge';

/** The text comes from a sandbox. Its HTML stays text, its pictures are not loaded, and a link shows where it leads. */
const RENDERER: Partial<ReactRenderer> = {
  heading(this: ReactRenderer, children) {
    return (
      <p key={this.elementId} className="heading">
        {children}
      </p>
    );
  },
  link(this: ReactRenderer, href, text) {
    if (!/^https?:\/\//i.test(href)) return <span key={this.elementId}>{text}</span>;
    return (
      <button key={this.elementId} type="button" className="link" title={href} onClick={() => openLink(href)}>
        {text}
      </button>
    );
  },
  image(this: ReactRenderer, _source, alt) {
    return <span key={this.elementId}>{alt}</span>;
  },
  checkbox(this: ReactRenderer, isChecked) {
    return <span key={this.elementId}>{isChecked ? '☑ ' : '☐ '}</span>;
  },
};

export const Markdown = memo(function Markdown({ text }: { text: string }): ReactElement {
  return (
    <div className="markdown">
      <MarkedReact value={plainText(text)} renderer={RENDERER} gfm breaks />
    </div>
  );
});
