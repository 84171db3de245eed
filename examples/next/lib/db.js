import Database from 'libsql';

function open() {
  const db = new Database(process.env.CHAT_DB ?? 'chat.db');
  db.exec(`
    create table if not exists logins (token text primary key, user text not null);
    create table if not exists chats (
      user text, id text, title text, updatedAt integer, messages text, primary key (user, id));
    create table if not exists files (id text primary key, user text, type text, base64 text);
  `);
  return db;
}

// It is kept on `globalThis`, because Next.js loads a module again at each edit.
const query = (sql, ...values) => (globalThis.db ??= open()).prepare(sql).all(values);

export function createLogin(user) {
  const token = crypto.randomUUID();
  query('insert into logins values (?, ?)', token, user);
  return token;
}

export const userOf = (token) => query('select user from logins where token = ?', token)[0]?.user;

export const endLogin = (token) => query('delete from logins where token = ?', token);

export const listChats = (user) =>
  query('select id, title, updatedAt from chats where user = ? order by updatedAt desc', user);

export function loadChat(user, id) {
  const [chat] = query('select messages from chats where user = ? and id = ?', user, id);
  return chat ? JSON.parse(chat.messages) : [];
}

export function saveChat(user, id, messages) {
  const sql = `insert into chats values (?, ?, null, ?, ?) on conflict
    do update set updatedAt = excluded.updatedAt, messages = excluded.messages`;
  query(sql, user, id, Date.now(), JSON.stringify(messages));
}

export const setTitle = (user, id, title) =>
  query('update chats set title = ? where user = ? and id = ?', title, user, id);

export function saveFile(user, type, bytes) {
  const id = crypto.randomUUID();
  query('insert into files values (?, ?, ?, ?)', id, user, type, bytes.toString('base64'));
  return id;
}

export function loadFile(user, id) {
  const [file] = query('select type, base64 from files where user = ? and id = ?', user, id);
  return file && { type: file.type, bytes: Buffer.from(file.base64, 'base64') };
}
