'use client';
import dynamic from 'next/dynamic';

// It is shown at other addresses than its own, so only the browser can render it.
export default dynamic(() => import('../../components/app.jsx').then(({ App }) => App), {
  ssr: false,
});
