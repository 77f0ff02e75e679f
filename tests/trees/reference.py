"""Boosting by brute force in float64, straight from the definitions."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

TIE = 1e-12


@dataclass
class Node:
    rows: np.ndarray
    value: np.ndarray
    depth: int = 0
    gain: float = 0.0
    children: tuple = ()


class ReferenceBooster:
    """Takes the estimators' parameter names; every distinct value is a bucket."""

    def __init__(self, X, y, weights, is_classifier, **parameters):
        self.__dict__.update(parameters)
        self.X = np.where(X == 0, np.nan, X) if self.zero_as_missing else X
        self.y, self.weights, self.is_classifier = y, weights, is_classifier

    def fit_scores(self):
        scores = np.tile(self.bias(), (len(self.y), 1))
        outputs = np.arange(scores.shape[1])
        is_per_class = self.multiclass_strategy == "tree_per_class"
        self.groups = outputs[:, None] if is_per_class else outputs[None]
        for _ in range(self.n_estimators):
            scores = self.add_round(scores)
        return scores

    def bias(self):
        if not self.is_classifier:
            bias = np.atleast_1d(np.average(self.y, axis=0, weights=self.weights))
        else:
            logs = np.log(np.bincount(self.y, self.weights))
            bias = logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean()
        return bias * self.center_bias

    def differentiate(self, scores):
        eye = np.eye(scores.shape[1])
        if not self.is_classifier:
            g, h = scores - self.y.reshape(scores.shape), np.tile(eye, (len(scores), 1, 1))
        else:
            is_binary = scores.shape[1] == 1
            p = expit(scores) if is_binary else softmax(scores, axis=1)
            g = p - (self.y[:, None] if is_binary else eye[self.y])
            h = p[:, :, None] * (eye - p[:, None, :])
        self.g, self.h = g * self.weights[:, None], h * self.weights[:, None, None]

    def add_round(self, scores):
        self.differentiate(scores)
        everyone, by_layer = np.arange(len(scores)), self.boost_by == "layer"
        roots = [Node(everyone, np.zeros(len(outputs))) for outputs in self.groups]
        for root, outputs in zip(roots, self.groups, strict=True):
            root.value = self.value(root, everyone, outputs) * (not by_layer)
        layers = [[root] for root in roots]
        while any(layers):
            if by_layer:
                self.differentiate(self.with_trees(scores, roots))
            layers = list(map(self.grow, roots, layers, self.groups))
        for root in roots if self.pruning == "post" else []:
            prune(root)
        return self.with_trees(scores, roots)

    def with_trees(self, scores, roots):
        scores = scores.copy()
        for root, outputs in zip(roots, self.groups, strict=True):
            for leaf in leaves(root):
                scores[np.ix_(leaf.rows, outputs)] += leaf.value
        return scores

    def solve(self, rows, outputs):
        """Return the Newton step, the score and the Hessian's trace."""
        G, H = self.g[rows].sum(0)[outputs], self.h[rows].sum(0)[np.ix_(outputs, outputs)]
        if self.multiclass_strategy != "full_hessian":
            H = np.diag(np.diag(H))
        is_light = self.grow_policy == "oblivious" and np.trace(H) < self.min_node_weight
        if len(rows) == 0 or is_light:
            return 0 * G, 0.0, np.trace(H)
        G = np.sign(G) * np.maximum(abs(G) - self.l1_regularization, 0)
        step = -np.linalg.solve(H + self.l2_regularization * np.eye(len(G)), G)
        return step, -G @ step, np.trace(H)

    def value(self, parent, rows, outputs):
        step = self.solve(rows, outputs)[0]
        if self.max_delta_step:
            step = np.clip(step, -self.max_delta_step, self.max_delta_step)
        return self.learning_rate * step + parent.value * (self.boost_by == "layer")

    def candidates(self, rows):
        """Yield masks of the rows that go left, in the order that breaks ties."""
        for column in self.X.T:
            for threshold in np.unique(column[rows][~np.isnan(column[rows])]):
                yield (column <= threshold) | np.isnan(column)
                yield column <= threshold

    def is_valid(self, pairs, outputs):
        sides = [side for pair in pairs for side in pair if len(side)]
        if not any(len(left) and len(right) for left, right in pairs):
            return False
        if any(self.weights[side].sum() < (self.min_samples_leaf or 0) for side in sides):
            return False
        return self.grow_policy == "oblivious" or all(
            self.solve(side, outputs)[2] >= self.min_node_weight for side in sides
        )

    def best_split(self, nodes, outputs):
        """Return the gain and mask of the best split that the nodes can share, or None."""
        nodes, scored = [node for node in nodes if len(node.rows)], []
        for is_left in self.candidates(np.concatenate([node.rows for node in nodes])):
            pairs = [divide(node.rows, is_left) for node in nodes]
            if self.is_valid(pairs, outputs):
                score = sum(self.solve(side, outputs)[1] for pair in pairs for side in pair)
                scored.append((score, is_left))
        if not scored:
            return None
        best = max(score for score, _ in scored)
        gain = best - sum(self.solve(node.rows, outputs)[1] for node in nodes)
        gain = gain * (abs(gain) > TIE * best) - len(nodes) * self.tree_complexity
        if gain <= 0 and self.pruning == "pre":
            return None
        return gain, next(is_left for score, is_left in scored if score >= (1 - TIE) * best)

    def split(self, node, gain, is_left, outputs):
        node.gain = gain
        node.children = tuple(
            Node(rows, self.value(node, rows, outputs), node.depth + 1)
            for rows in divide(node.rows, is_left)
        )
        return [child for child in node.children if child.depth < self.max_depth]

    def grow(self, root, nodes, outputs):
        """Split a leaf or a layer, and return the nodes that are open after it."""
        if self.grow_policy == "oblivious":
            best = self.best_split(nodes, outputs) if nodes else None
            return [
                new for node in nodes if best for new in self.split(node, *best, outputs)
            ]
        options = [(self.best_split([node], outputs), node) for node in nodes]
        options = sorted(
            (item for item in options if item[0]), key=lambda item: -item[0][0]
        )
        options = options[: (self.max_leaf_nodes or len(self.y)) - len(leaves(root))]
        n_now = 1 if self.grow_policy == "leafwise" else len(options)
        born = [
            new
            for best, node in options[:n_now]
            for new in self.split(node, *best, outputs)
        ]
        return [node for _, node in options[n_now:]] + born


def divide(rows, is_left):
    return rows[is_left[rows]], rows[~is_left[rows]]


def leaves(node):
    return [leaf for child in node.children for leaf in leaves(child)] or [node]


def prune(node):
    for child in node.children:
        prune(child)
    if node.gain <= 0 and not any(child.children for child in node.children):
        node.children = ()
