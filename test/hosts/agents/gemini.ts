import { join } from 'node:path';

const chunk = (part, finishReason?) => ({
  candidates: [{ index: 0, content: { role: 'model', parts: [part] }, finishReason }],
  usageMetadata: { promptTokenCount: 1, candidatesTokenCount: 1, totalTokenCount: 2 },
});

const SETTINGS = {
  model: { name: 'gemini-2.5-flash' },
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  security: { auth: { selectedType: 'gemini-api-key' }, folderTrust: { enabled: false } },
};

export const gemini = {
  packages: { '@google/gemini-cli': '0.72.0' },

  /** The Gemini API. */
  api: {
    streams: (url) => url.includes(':streamGenerateContent'),
    otherwise: { totalTokens: 1, ...chunk({ text: '{}' }, 'STOP') },
    read: ({ contents }) =>
      contents
        .filter(({ role }) => role === 'user')
        .flatMap(({ parts }) => parts)
        .map(({ text, functionResponse }) => ({ text, result: functionResponse })),
    say: (pieces) =>
      pieces.map((text, n) => chunk({ text }, n === pieces.length - 1 ? 'STOP' : undefined)),
    call: ({ name, input }) => [chunk({ functionCall: { name, args: input } }, 'STOP')],
  },

  tools: (cwd) => ({
    run: (command) => ({
      name: 'run_shell_command',
      input: { command, description: 'Run a command' },
    }),
    edit: (file, _before, content) => [
      { name: 'write_file', input: { file_path: join(cwd, file), content } },
    ],
  }),

  launch: ({ modules, modelUrl }) => ({
    argv: [process.execPath, join(modules, '.bin', 'gemini'), '--acp'],
    env: {
      GOOGLE_GEMINI_BASE_URL: modelUrl,
      GEMINI_API_KEY: 'unused',
      GEMINI_CLI_NO_RELAUNCH: 'true',
    },
    files: { '.gemini/settings.json': JSON.stringify(SETTINGS) },
  }),
};
