from fewnode.methods.registry import make_method
from fewnode.studies.gil.comparison import method_on
from fewnode.studies.lab import Lab


def test_only_the_networks_on_nell_get_the_gcn_papers_settings(tmp_path):
    lab = Lab(tmp_path)

    assert method_on(lab, "nell", "gcn") == make_method("gcn", hidden=64, dropout=0.1, weight_decay=1e-5)
    assert method_on(lab, "nell", "gat") == make_method("gat", dropout=0.1, weight_decay=1e-5)
    assert method_on(lab, "nell", "gil", preset="paper") == make_method("gil", preset="paper")
    assert method_on(lab, "cora", "gcn") == make_method("gcn")
