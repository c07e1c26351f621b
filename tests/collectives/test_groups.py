import pytest

from ascend_lang.collectives.groups import device_groups


def groups(shape, axis=None, table=None, channel=None, global_ids=False):
    return device_groups(shape, axis, table, channel, global_ids)


def test_the_whole_mesh_is_one_group_by_default():
    assert groups((2, 2)) == [[0, 1, 2, 3]]


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        (1, [[0, 1, 2, 3], [4, 5, 6, 7]]),
        (-1, [[0, 1, 2, 3], [4, 5, 6, 7]]),
        (0, [[0, 4], [1, 5], [2, 6], [3, 7]]),
    ],
)
def test_the_cluster_axis_varies_within_a_group(axis, expected):
    assert groups((2, 4), axis) == expected


@pytest.mark.parametrize("channel", [None, 0, -1])
def test_without_a_channel_each_partition_has_its_own_groups(channel):
    formed = groups((4, 2), table=[[0, 1], [2, 3]], channel=channel)
    assert formed == [[0, 2], [1, 3], [4, 6], [5, 7]]


def test_with_a_channel_a_row_spans_the_partitions():
    assert groups((4, 2), table=[[0, 1], [2, 3]], channel=1) == [[0, 2, 1, 3], [4, 6, 5, 7]]


def test_global_ids_keep_the_order_of_the_table():
    table = [[3, 0, 6, 5], [7, 1, 2, 4]]
    assert groups((4, 2), table=table, channel=1, global_ids=True) == table


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": [[0, 1], [1, 2]]}, "overlap: replica 1 appears twice"),
        ({"table": [[0, 1]]}, "incomplete: replica 2 is in no group"),
        ({"table": [[0, 1, 2], [3]]}, r"one size, but have sizes \[1, 3\]"),
        ({"table": [[0, 1], [2, 4]]}, "has 4, but replicas are 0 to 3"),
        ({"table": [0, 1, 2, 3]}, "rows of ids"),
        ({"table": [[0, 1], [2, 3]], "channel": 1, "global_ids": True}, "device 4 is in no group"),
        ({"table": [[0, 1], [2, 3]], "global_ids": True}, "needs a `channel_handle` above 0"),
        ({"table": [[0, 1], [2, 3]], "axis": 0}, "not both"),
        ({"axis": 2}, "no such axis"),
    ],
)
def test_groups_that_cannot_work_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        groups((4, 2), **options)
