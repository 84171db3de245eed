export { start } from '../../cluster/cluster.ts';
