/** Stands between the Host and its sockets, to count, drop and hold frames. */
export function tapSockets(sockets) {
  const totals = { pages: 0, sends: 0, bytes: 0 };
  const toLose = { session: 0, list: 0, send: 0 };
  const follows = new Map();
  let heldPages;
  let heldReplies;

  const loses = (kind) => toLose[kind] > 0 && toLose[kind]-- > 0;

  sockets.prependListener('connection', (socket) => {
    const requests = new Map();
    const streams = new Set();
    follows.set(socket, streams);
    socket.on('close', () => follows.delete(socket));
    socket.on('message', (data) => {
      try {
        const request = JSON.parse(data);
        requests.set(request.id, request);
      } catch {
        // The Host's answer to it is what is under test.
      }
    });

    const send = socket.send.bind(socket);
    socket.send = (data, written) => {
      const frame = JSON.parse(data);
      const { method, params } = requests.get(frame.id) ?? {};
      requests.delete(frame.id);
      if (method === 'follow' && !frame.error) streams.add(params.stream);
      if (method === 'unfollow' && !frame.error) streams.delete(params.stream);
      if (method === 'page') totals.pages++;
      if (method === 'send') totals.sends++;
      if (frame.stream && loses(frame.stream === 'list' ? 'list' : 'session')) return;
      if (method === 'send' && loses('send')) return;
      totals.bytes += Buffer.byteLength(data);
      if (method === 'page' && heldPages) heldPages.push(() => send(data, written));
      else if (method === 'send' && heldReplies) heldReplies.push(() => send(data, written));
      else send(data, written);
    };
  });

  return {
    holdPages: () => void (heldPages ??= []),
    releasePages() {
      for (const release of heldPages ?? []) release();
      heldPages = undefined;
    },
    holdSendReplies: () => void (heldReplies ??= []),
    releaseSendReplies() {
      for (const release of heldReplies ?? []) release();
      heldReplies = undefined;
    },
    dropFrames: (count = 1, stream = 'session') => void (toLose[stream] += count),
    loseSendReply: (count = 1) => void (toLose.send += count),
    closeSockets(code = 1000) {
      for (const socket of sockets.clients) socket.close(code);
    },
    counts: () => ({
      ...totals,
      sockets: sockets.clients.size,
      follows: [...follows.values()].reduce((sum, streams) => sum + streams.size, 0),
      heldPages: heldPages?.length ?? 0,
    }),
  };
}
