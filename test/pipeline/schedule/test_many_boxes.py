from support.box_scout import seen
from support.rig import Rig
from vlm_genai_ros.pipeline.answering.scout import ScoutResult
from vlm_genai_ros.pipeline.output.updates import Problem


class ListeningRig(Rig):
    def __init__(self, **values):
        self.problems = []
        super().__init__(**values)

    def publish(self, update):
        if isinstance(update, Problem):
            self.problems.append(update.message)
        super().publish(update)


def test_the_node_is_told_when_boxes_are_left_out(valid):
    rig = ListeningRig(check_names=['c'], checks__c__question='A car?', checks__c__taught='c')
    boxes = [(0.1, 0.1, 0.2, 0.2)] * 100
    rig.scout_sees(ScoutResult({'c': seen(*boxes)}))
    assert not rig.problems
    rig.scout_sees(ScoutResult({'c': seen(*boxes, boxes_truncated=True)}))
    assert [text.split(',')[0] for text in rig.problems] == [
        'c finds more than 100 things in a frame'
    ]
    assert len(valid(rig.records[-1])['checks']['c']['boxes']) == 100
