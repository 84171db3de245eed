import { Database } from './database.ts';
import { Feed } from './feed.ts';
import { Prompts } from './prompts.ts';
import { Requests } from './requests.ts';
import { Rows } from './rows.ts';
import { Sessions } from './sessions.ts';

/** All that the Host knows. */
export interface State {
  readonly db: Database;
  readonly feed: Feed;
  readonly sessions: Sessions;
  readonly rows: Rows;
  readonly prompts: Prompts;
  readonly requests: Requests;
}

export function openState(folder: string): State {
  const db = new Database(folder);
  const feed = new Feed(db);
  const sessions = new Sessions(db, feed);
  return {
    db,
    feed,
    sessions,
    rows: new Rows(db, feed),
    prompts: new Prompts(db),
    requests: new Requests(feed, sessions),
  };
}
