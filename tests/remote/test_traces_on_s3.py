import gzip
import pickle

import pytest

import tfmsg

from ..trace.spaces import SAMPLE, bytes_of, column, event, line, space_of


def trace_on(host):
    return bytes_of(event("work", 5, 10), host=host)


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_a_remote_trace_equals_the_local_one(s3, bucket, pack):
    url = s3.put(f"{bucket}/sample.xplane.pb", pack(SAMPLE.read_bytes()))
    remote, local = tfmsg.open_trace(url, storage_options=s3.options), tfmsg.open_trace(SAMPLE)
    assert remote.events(nesting=True).to_pylist() == local.events(nesting=True).to_pylist()


def test_a_large_trace_is_fetched_for_the_first_query_alone(s3, bucket):
    events = (event("copy", index, 1, payload=bytes([index]) * 10**6) for index in range(40))
    url = s3.put(f"{bucket}/big.xplane.pb", space_of(line(*events)).SerializeToString())
    trace = tfmsg.open_trace(url, storage_options=s3.options)
    assert column(trace.top(), "count") == [40]
    downloads = s3.downloads(url)
    payloads = column(trace.events(stats=["payload"]), "payload")
    assert payloads == [bytes([index]) * 10**6 for index in range(40)]
    assert s3.downloads(url) == downloads
    assert set(downloads) == {"206"}


def test_a_log_directory_gives_its_newest_run_or_the_one_named(s3, bucket):
    runs = f"{bucket}/logs/plugins/profile"
    s3.put(f"{runs}/2024_02_01_00_00_00/b.xplane.pb", trace_on("b"))
    s3.put(f"{runs}/2024_02_01_00_00_00/a.xplane.pb", trace_on(None))
    s3.put(f"{runs}/2024_02_01_00_00_00/a.trace.json.gz", b"other")
    s3.put(f"{runs}/2024_01_01_00_00_00/old.xplane.pb", trace_on("old"))

    def hosts(url, **options):
        return tfmsg.open_trace(url, storage_options=s3.options, **options).hosts

    assert hosts(f"{bucket}/logs") == hosts(f"{bucket}/logs/") == hosts(bucket) == ["a", "b"]
    assert hosts(f"{bucket}/logs", run="2024_01_01_00_00_00") == ["old"]
    assert hosts(f"{runs}/2024_01_01_00_00_00") == ["old"]
    with pytest.raises(FileNotFoundError, match="the runs are .*/2024_01_01_00_00_00, .*/2024_02"):
        hosts(f"{bucket}/logs", run="absent")


def test_a_run_that_arrives_later_is_seen(s3, bucket):
    for run in ("first", "second"):
        s3.put(f"{bucket}/logs/plugins/profile/{run}/{run}.xplane.pb", trace_on(run))
        assert tfmsg.open_trace(f"{bucket}/logs", storage_options=s3.options).hosts == [run]


def test_a_directory_with_no_trace_is_named(s3, bucket):
    s3.put(f"{bucket}/logs/notes.txt", b"")
    with pytest.raises(FileNotFoundError, match=f"No trace .*{bucket}/logs"):
        tfmsg.open_trace(f"{bucket}/logs", storage_options=s3.options)


def test_a_remote_trace_pickles_with_its_options(s3, bucket, tmp_path):
    (tmp_path / "b.xplane.pb").write_bytes(trace_on("b"))
    sources = [s3.put(f"{bucket}/a.xplane.pb", trace_on("a")), tmp_path / "b.xplane.pb"]
    trace = tfmsg.open_trace(sources, storage_options=s3.options)
    assert column(pickle.loads(pickle.dumps(trace)).events(), "host") == ["a", "b"]


def test_a_cut_trace_names_its_url(s3, bucket):
    url = s3.put(f"{bucket}/cut.xplane.pb", SAMPLE.read_bytes()[:20_000])
    with pytest.raises(tfmsg.TruncatedError) as caught:
        tfmsg.open_trace(url, storage_options=s3.options)
    assert caught.value.path == url


@pytest.mark.parametrize(
    ("pattern", "hosts"),
    [
        ("a/*.pb", ["1", "2", "star", "bracket"]),
        ("a/h?.pb", ["1", "2"]),
        ("*/h1.pb", ["1", "3"]),
        ("a/**/h1.pb", ["1", "4"]),
        ("a/x[1]*", ["bracket"]),
        ("a/x*.pb", ["star"]),
        ("a/.*", ["hidden"]),
    ],
)
def test_a_glob_has_only_stars_and_question_marks(s3, bucket, pattern, hosts):
    files = {"a/h1": "1", "a/h2": "2", "b/h1": "3", "a/in/h1": "4", "a/.h": "hidden"}
    for name, host in (files | {"a/x*": "star", "a/x[1]": "bracket"}).items():
        s3.put(f"{bucket}/{name}.pb", trace_on(host))
    assert tfmsg.open_trace(f"{bucket}/{pattern}", storage_options=s3.options).hosts == hosts
