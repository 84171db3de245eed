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
    let lostChange = false;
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

    /** What becomes of a message: it is lost, held in a list, or sent. */
    function judge(frame) {
      const { id, stream, error, event } = Array.isArray(frame) ? { stream: frame[0] } : frame;
      const { method, params } = requests.get(id) ?? {};
      const paging = ['page', 'pageAt', 'changes'].includes(method);
      requests.delete(id);
      if (method === 'follow' && !error) streams.add(params.stream);
      if (method === 'unfollow' && !error) streams.delete(params.stream);
      if (paging) totals.pages++;
      if (method === 'send') totals.sends++;
      if (stream === 'list' && loses('list')) return 'lost';
      if (stream && stream !== 'list') {
        // A token shares the fate of the change before it, so that a dropped change can be the last.
        if (event?.type !== 'token') lostChange = loses('session');
        if (lostChange) return 'lost';
      }
      if (method === 'send' && loses('send')) return 'lost';
      const held = paging ? heldPages : method === 'send' ? heldReplies : undefined;
      if (!held) return 'sent';
      const frames = [];
      held.push(() => frames.splice(0, Infinity, 'released').forEach((data) => send(data)));
      return frames;
    }

    const send = socket.send.bind(socket);
    const slicedFates = new Map();
    socket.send = (data, ...rest) => {
      // A file's bytes.
      if (typeof data !== 'string') return send(data, ...rest);
      const frame = JSON.parse(data);
      // A first slice begins with its message's id or stream.
      const start = () => {
        const [, name, value] = /^(?:\{"(\w+)":|\[)"([^"]*)"/.exec(frame.text);
        return { [name ?? 'stream']: value };
      };
      const sliced = frame.last !== undefined;
      const fate = sliced ? (slicedFates.get(frame.slice) ?? judge(start())) : judge(frame);
      if (sliced) slicedFates.set(frame.slice, fate);
      if (fate === 'lost') return;
      totals.bytes += Buffer.byteLength(data);
      if (fate === 'sent' || fate[0] === 'released') send(data);
      else fate.push(data);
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
