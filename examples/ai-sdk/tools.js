import { tool } from 'ai';
import { z } from 'zod';

export const tools = {
  bookTable: tool({
    description: 'Books a table at the restaurant.',
    inputSchema: z.object({ guests: z.number() }),
    needsApproval: true,
    execute: ({ guests }) => ({ table: 12, guests }),
  }),
};
