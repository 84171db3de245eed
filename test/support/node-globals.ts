// Adapters use the WebSocket of the worker that they run in, which Node 20 lacks.
import { WebSocket } from 'ws';

globalThis.WebSocket ??= WebSocket;
