import { memo } from 'react';
import type { Part } from 'throughline';
import { Fold } from '../parts/Fold.tsx';
import { Output } from '../parts/Output.tsx';
import { Plan } from '../parts/Plan.tsx';
import { FileView, SourceView } from '../parts/Reference.tsx';
import { Tool } from '../parts/Tool.tsx';
import { Markdown } from '../text/Markdown.tsx';
import { PlainText } from '../text/PlainText.tsx';
import { Icon } from '../ui/Icon.tsx';

interface Props {
  id: string;
  part: Part;
  markdown: boolean;
}

export const PartView = memo(function PartView({ id, part, markdown }: Props) {
  switch (part.type) {
    case 'text':
      return (
        <div data-text>
          {markdown ? <Markdown text={part.text} /> : <PlainText text={part.text} />}
        </div>
      );
    case 'reasoning':
      return (
        <Fold id={id} name="Reasoning" detail={part.text.slice(0, 200).replaceAll('**', '')}>
          <div className="reasoning">
            <Markdown text={part.text} />
          </div>
        </Fold>
      );
    case 'tool':
      return <Tool id={id} part={part} />;
    case 'plan':
      return <Plan entries={part.entries} />;
    case 'file':
      return <FileView {...part} />;
    case 'source':
      return <SourceView {...part} />;
    case 'data':
      return (
        <Fold id={id} name="Data" detail={part.name}>
          <Output label="Value" value={part.data} />
        </Fold>
      );
    case 'notice':
    case 'placeholder':
      return (
        <div className="notice" data-level={part.type === 'notice' ? part.level : 'placeholder'}>
          <Icon name="alert" />
          <PlainText text={part.text} />
        </div>
      );
    default:
      return (
        <Fold id={id} name="Other content" detail={part.type}>
          <Output label="Data" value={part} />
        </Fold>
      );
  }
});
