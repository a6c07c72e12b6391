from harness.runs import loading


def test_create_session_makes_filters_constants_at_any_size(classifier, monkeypatch):
    monkeypatch.setattr(loading, "MAX_CONSTANT_SIZE", 2000)
    with loading.TrainedNetwork(classifier.run) as network:
        variables = network.session.graph.get_collection("variables")
    assert sorted(variable.shape.as_list() for variable in variables) == [[1024, 10], [3136, 1024]]
