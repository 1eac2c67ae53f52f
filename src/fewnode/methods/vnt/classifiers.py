"""The classifier f_ψ of equations 5 and 11, and the use of candidates."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import one_hot

from fewnode.nn.probe import Labelled, Probe, fit_probes
from fewnode.nn.prototypes import class_means
from fewnode.ops.cluster import soft_k_means

# Embeddings have unit length, for which the usual penalty of 1 is too strong.
PENALTY = 0.2
SHARPNESS = 6.0
# All the candidates together weigh at most as much as this many labels a class.
CANDIDATE_WEIGHT = 5


@dataclass(frozen=True, eq=False)
class Classifier:
    """Linear maps with a ReLU between each two."""

    layers: tuple[Probe, ...]

    def probabilities(self, points: Tensor) -> Tensor:
        for layer in self.layers[:-1]:
            points = layer.logits(points).relu()
        return self.layers[-1].logits(points).softmax(-1)


def fit_classifiers(kind: str, tasks: Sequence[Labelled], seed: int) -> list[Classifier]:
    if kind == "logistic":
        return [Classifier((probe,)) for probe in fit_probes(tasks, PENALTY)]
    return [_fit_with_scikit_learn(kind, *task, seed) for task in tasks]


def vote(probabilities: Tensor) -> Tensor:
    """The majority of members (m, n, c), as probabilities (n, c). Their mean has one vote, to break ties."""
    if len(probabilities) == 1:
        return probabilities[0]
    votes = one_hot(probabilities.argmax(-1), probabilities.shape[-1]).sum(0)
    return (votes + probabilities.mean(0)) / (len(probabilities) + 1)


def recentred(points: Tensor, targets: Tensor, candidates: Tensor) -> Tensor:
    """Move each class's points (m, n, F) to its centre by soft k-means over the candidates (m, u, F)."""
    classes = one_hot(targets).to(points.dtype)
    means = class_means(points, classes)
    anchor = max(candidates.shape[1] / CANDIDATE_WEIGHT / classes.shape[1], 1)
    centres = soft_k_means(candidates, classes.T @ points, sharpness=SHARPNESS, steps=6, anchor=anchor)
    moves = centres * means.norm(dim=-1, keepdim=True) - means
    return points + moves[:, targets]


def _fit_with_scikit_learn(kind: str, points: Tensor, targets: Tensor, seed: int) -> Classifier:
    from sklearn.neural_network import MLPClassifier
    from sklearn.svm import LinearSVC
    from sklearn.utils.class_weight import compute_sample_weight

    x, y = points.double().cpu().numpy(), targets.cpu().numpy()
    balance = compute_sample_weight("balanced", y)
    if kind == "svm":
        svm = LinearSVC(random_state=seed).fit(x, y, balance)
        weights, biases = [svm.coef_.T], [svm.intercept_]
    else:
        mlp = MLPClassifier((32,), solver="lbfgs", alpha=PENALTY / 4, max_iter=1000, random_state=seed)
        mlp.fit(x, y, balance)
        weights, biases = mlp.coefs_, mlp.intercepts_
    layers = [Probe(*map(points.new_tensor, pair)) for pair in zip(weights, biases, strict=True)]
    if len(layers[-1].bias) == 1:
        # For two classes scikit-learn keeps only the second one's logit.
        both = points.new_tensor([0.0, 1.0])
        layers[-1] = Probe(layers[-1].weight * both, layers[-1].bias * both)
    return Classifier(tuple(layers))
