// What the tests need from a real Host. Each Host's folder exports a `start(): Promise<RealHost>`.
//
// Every Host runs a scripted agent or model that obeys the same prompts:
//   anything else      replies `You said: <prompt>`, streamed in several pieces
//   /stream N MS       replies `word1 word2 … wordN`, a word every MS milliseconds
//   /permission        calls a tool that needs permission, then replies `Allowed` or `Denied`
//   /question          asks a question with the options A and B, then replies `You chose <label>`
//   /subagent          runs a child session, then replies `Subagent done`
// The last two only where the Host has questions and subagents.

export interface RealHost {
  /** The Host's own origin, on loopback. It stays the same over a restart. */
  url: string;
  /** Appends at least `count` rows as fast as the Host allows, broadcast to its followers. */
  seed(sessionId: string, count: number): Promise<void>;
  /** The text of each user and agent message, in order, read without the adapter. */
  transcript(sessionId: string): Promise<{ role: 'user' | 'agent'; text: string }[]>;
  /** How many turns the agent or model has begun for exactly this prompt text. */
  runs(text: string): Promise<number>;
  /** SIGKILL. */
  kill(): Promise<void>;
  /** Starts it again on the same port and data. */
  restart(): Promise<void>;
  /** Ends every process that it started, and removes its data. */
  stop(): Promise<void>;
}
