import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { App } from './App';
import { connect } from './stores/connection';
import '@xterm/xterm/css/xterm.css';
import './styles/base.css';
import './styles/controls.css';
import './styles/layout.css';
import './styles/pages.css';
import './styles/conversation.css';
import './styles/dialogs.css';
import './styles/notices.css';
import './styles/overview.css';
import './styles/markdown.css';
import './styles/review.css';

connect();
createRoot(document.getElementById('root') as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
