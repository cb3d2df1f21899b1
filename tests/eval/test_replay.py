import json

from testkit import checked

from cogvec_eval.replay import Quote, quotes_in


def test_quotes_are_read_back():
    context = "head\n\n[a b.md:3-5 Title]\n> one\n>\n> two\n\n[c.md:1-9 outline]\n> # C (1-9)"
    assert list(quotes_in(context)) == [
        Quote("a b.md", 3, "one\n\ntwo"),
        Quote("c.md", 0, "# C (1-9)"),
    ]


def test_replay_scores_the_router_beside_its_baselines(write, tmp_path, home):
    redis = "We dropped Redis because a failover lost acknowledged jobs."
    buns = "Cardamom buns bake for nine minutes."
    asked = ["why did we drop redis?", "what did the redis failover lose?"]
    queries = [
        {"id": "a", "history": asked[:1], "query": asked[1], "relevant": [{"path": "redis.md"}]},
        {"id": "b", "query": "who wrote Emma?", "relevant": [{"path": "buns.md"}]},
        {"id": "c", "query": "how long do cardamom buns bake?", "relevant": []},
    ]
    files = {
        "vault/redis.md": redis,
        "vault/buns.md": buns,
        "queries.jsonl": "\n".join(map(json.dumps, queries)),
        "silence.jsonl": '{"id": "d", "query": "thanks", "relevant": []}',
    }
    suite = write(files, tmp_path / "suite")
    result = checked("eval", "replay", suite, "--json")
    ours, top, hot = json.loads(result.stdout)["systems"].values()
    assert (ours["reach"], ours["missed"], ours["repeated_characters"]) == (0.5, ["b"], 0)
    assert (ours["false_injections"], ours["intruded"]) == (0.5, ["c"])
    assert (top["reach"], top["false_injections"]) == (1, 1)
    assert top["repeated_characters"] == len(redis + buns)
    assert hot["repeated_characters"] == len(redis)
    assert not (home / "history.db").exists()
