import { Component, type ReactNode } from 'react';

/** Shows `fallback` if its children throw, so that one odd message cannot blank the page. */
export class Boundary extends Component<{ fallback: ReactNode; children: ReactNode }> {
  override state = { failed: false };

  static getDerivedStateFromError() {
    return { failed: true };
  }

  override render() {
    return this.state.failed ? this.props.fallback : this.props.children;
  }
}
