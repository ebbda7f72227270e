import random

import chinese_whispers as reference
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.lm import KneserNeyInterpolated
from nltk.lm.preprocessing import padded_everygram_pipeline
from rouge_metric import PyRouge
from rouge_score.rouge_scorer import RougeScorer
from scipy.stats import chi2_contingency
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from cluster.describe import phrases
from cluster.describe.kinds import shared_kinds
from cluster.describe.language_model import DISCOUNT, TrigramModel
from cluster.describe.rouge import description_f1, rouge_precision
from cluster.graph import hierarchy
from cluster.graph.members import _cap
from cluster.graph.neighbours import nearest_mentions, pack
from cluster.graph.statistics import graph_statistics
from cluster.graph.whispers import chinese_whispers, merged_edges
from embedstore.vectors import unit_rows
from kbindex import InputError


def mentions(count, crowded):
    """Mentions near their name's centre, of which `crowded` share one name."""
    rng = np.random.default_rng(0)
    names = np.unique(
        np.concatenate([np.zeros(crowded, int), rng.zipf(1.3, count - crowded) % 500]), return_inverse=True
    )[1]
    return unit_rows(rng.normal(size=(500, 24))[names] + 0.6 * rng.normal(size=(count, 24))), names


@pytest.mark.parametrize(
    ("count", "crowded", "same_name"), [(2000, 300, False), (2000, 300, True), (6000, 4500, False), (40, 36, False)]
)
def test_the_graph_agrees_with_brute_force(count, crowded, same_name):
    vectors, names = mentions(count, crowded)
    found, scores = nearest_mentions(pack(vectors), names, 3, same_name)
    groups = np.arange(count) if same_name else names
    cosines = np.where(groups[:, None] == groups, -2, vectors @ vectors.T)
    exact = np.argpartition(-cosines, 3, axis=1)[:, :3]
    assert (found >= 0).all()
    assert np.mean([len(set(ours) & set(theirs)) for ours, theirs in zip(found, exact, strict=True)]) >= 0.98 * 3
    assert scores == pytest.approx(np.take_along_axis(cosines, found, 1), abs=1e-3)
    assert (found == nearest_mentions(pack(vectors), names, 3, same_name)[0]).all()


def test_parallel_edges_keep_the_larger_weight():
    found, scores = np.array([[2], [2], [0], [-1]]), np.array([[0.2], [0.7], [0.2], [-2]], np.float32)
    edges, weights = merged_edges(np.array([0, 0, 1, 2]), found, scores, None)
    assert edges.tolist() == [[0, 1]]
    assert weights.tolist() == [pytest.approx(0.7)]
    assert len(merged_edges(np.array([0, 0, 1, 2]), found, scores, 0.8)[0]) == 0


@pytest.mark.parametrize(("ours", "theirs"), [("degree", "linear"), ("log", "log"), ("none", "top")])
def test_whispers_agree_with_the_reference_package(ours, theirs):
    graph = nx.planted_partition_graph(8, 15, 0.8, 0.005, seed=0)
    labels = chinese_whispers(len(graph), np.array(graph.edges), np.ones(graph.size(), np.float32), ours, 20, 0)
    reference.chinese_whispers(graph, weighting=theirs, seed=0)
    assert adjusted_rand_score(labels, [graph.nodes[node]["label"] for node in range(len(graph))]) > 0.95


@pytest.mark.parametrize(
    ("linkage", "distance", "threshold"),
    [("average", "cosine", 0.6), ("complete", "cosine", 0.3), ("single", "cosine", 0.3), ("ward", "euclidean", 0.925)],
)
def test_agglomeration_agrees_with_scikit_learn(linkage, distance, threshold):
    vectors = mentions(200, 10)[0]
    theirs = AgglomerativeClustering(None, metric=distance, linkage=linkage, distance_threshold=threshold).fit_predict(
        vectors
    )
    assert adjusted_rand_score(hierarchy.agglomerate(vectors, linkage, distance, threshold), theirs) == 1
    with pytest.raises(InputError, match="whispers"):
        hierarchy.require_small(100_000)


@given(*[st.integers(1, 500)] * 4)
def test_llr_is_the_g_test(a, b, c, d):
    expected = chi2_contingency([[a, b], [c, d]], correction=False, lambda_="log-likelihood").statistic
    assert phrases.log_likelihood_ratio(a, a + b, a + c, a + b + c + d) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("name", phrases.DESCRIBERS)
def test_describers_find_what_members_share(name):
    clusters = [
        ["big river in Peru", "big river in Chad", "big river"],
        ["jazz singer", "Irish jazz singer", "jazz singer and poet"],
        [""],
    ]
    first, second, _ = phrases.DESCRIBERS[name](clusters)
    assert first[0].startswith("big river") and "jazz singer" in second[0]


def test_kneser_ney_agrees_with_nltk():
    rng = random.Random(0)
    sentences = [rng.choices("abcde", k=rng.randint(1, 6)) for _ in range(40)]
    ours, theirs = TrigramModel(sentences), KneserNeyInterpolated(3, discount=DISCOUNT)
    theirs.fit(*padded_everygram_pipeline(3, sentences))
    for context in (("a", "b"), ("c", "c"), ("e", "a")):
        assert sum(ours.probability(word, context) for word in [*"abcde", "</s>"]) == pytest.approx(1)
        # nltk also counts its padding as words, which moves the lowest order a little.
        assert [ours.probability(word, context) for word in "abcde"] == pytest.approx(
            [theirs.score(word, context) for word in "abcde"], abs=0.02
        )


@given(*[st.lists(st.sampled_from("abcde"), min_size=2, max_size=14).map(" ".join)] * 2)
def test_rouge_agrees_with_reference_packages(description, text):
    ours = rouge_precision(description, text)
    for name, score in RougeScorer(["rouge1", "rouge2", "rouge3", "rougeL"]).score(text, description).items():
        assert ours[name[5:]] == pytest.approx(score.precision)
    skips = PyRouge(rouge_s=True, rouge_su=True, skip_gap=4).evaluate([description], [[text]])
    assert ours["S4"] == pytest.approx(skips["rouge-s4"]["p"])
    assert ours["SU4"] == pytest.approx(skips["rouge-su4"]["p"])


def test_description_f1():
    assert description_f1(
        "The big city", "a city of France, in Europe", frozenset({"the", "a", "of", "in"})
    ) == pytest.approx(0.4)


def test_statistics_agree_with_networkx():
    graph = nx.connected_watts_strogatz_graph(150, 6, 0.1, seed=0)
    nx.add_path(graph, [0, 150, 151])
    whole = nx.disjoint_union(graph, nx.path_graph(3))
    ours = graph_statistics(len(whole), np.array(whole.edges))
    assert ours.components == 2
    assert ours.bridges == len(list(nx.bridges(whole)))
    assert ours.largest_degree == max(dict(whole.degree).values())
    expected = nx.average_clustering(graph), nx.transitivity(graph), nx.average_shortest_path_length(graph)
    assert (ours.clustering, ours.transitivity, ours.path_length) == pytest.approx(expected)
    unordered = graph_statistics(300, np.array(nx.gnm_random_graph(300, 1500, seed=0).edges))
    assert ours.s > 5 and abs(ours.omega) < 0.4
    assert unordered.s < 2 and unordered.omega > 0.8


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=30), st.integers(1, 2000))
def test_the_cap_on_a_name_meets_the_budget(sizes, most):
    assert np.minimum(sizes, _cap(np.array(sizes), most)).sum() == pytest.approx(min(most, sum(sizes)))


@pytest.mark.parametrize(
    ("descriptions", "kinds"),
    [
        (["Jordanian jihadist (1966-2006)", "Chilean politician", "Thai politician (born 1949)"], ["politician"]),
        (["football club in Bristol, England", "football club in Leeds, England"], ["football club in England"]),
        (["1998 film", "1998 film"], ["film"]),
        (["city in South Africa", "city in South Korea", "river in Africa"], ["city"]),
        (["river in Peru", "town in Peru"], []),
        (["American golfer"], []),
    ],
)
def test_a_guess_holds_only_what_several_neighbours_share(descriptions, kinds):
    assert shared_kinds([(text, 0.5**at) for at, text in enumerate(descriptions)], 3) == kinds
