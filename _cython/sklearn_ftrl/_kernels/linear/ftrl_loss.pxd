# One row's loss and residuals (the loss's gradient in the scores), for several settings
# side by side. Lane ``output * n_settings + setting`` belongs to one output of one setting.

from libc.float cimport DBL_MIN
from libc.math cimport fabs

from sklearn_ftrl._kernels.linear.ftrl_update cimport doubles_out
from sklearn_ftrl._kernels.base.runtime cimport portable_exp, portable_log

# In the order of `_linear.state.LOSSES`.
cdef enum:
    LOGISTIC, SOFTMAX, SQUARED, POISSON, MULTILABEL


cdef inline void logistic_loss(
    double target, Py_ssize_t n_settings, const double* scores,
    doubles_out residuals_out, doubles_out losses_out,
) noexcept nogil:
    cdef Py_ssize_t setting
    cdef double margin, odds, sign = 1 - 2 * target
    for setting in range(n_settings):
        # The margin is positive when the prediction is wrong.
        margin = sign * scores[setting]
        odds = portable_exp(-fabs(margin))
        residuals_out[setting] = sign * (1.0 if margin > 0 else odds) / (1 + odds)
        losses_out[setting] = portable_log(1 + odds) + (margin if margin > 0 else 0.0)


cdef inline void multilabel_loss(
    const double* labels, Py_ssize_t n_labels, Py_ssize_t n_settings, const double* scores,
    doubles_out residuals_out, doubles_out losses_out,
) noexcept nogil:
    """Add up the labels' logistic losses; `losses_out` needs room for every lane."""
    cdef Py_ssize_t label, setting, lane
    for label in range(n_labels):
        lane = label * n_settings
        logistic_loss(
            labels[label], n_settings, scores + lane, residuals_out + lane, losses_out + lane
        )
        for setting in range(n_settings if label else 0):
            losses_out[setting] += losses_out[lane + setting]


cdef inline void softmax_loss(
    Py_ssize_t label, Py_ssize_t n_classes, Py_ssize_t n_settings, double* scores,
    doubles_out residuals_out, doubles_out losses_out,
) noexcept nogil:
    """Overwrites `scores`."""
    cdef Py_ssize_t setting, output, lane
    cdef double highest, total
    for setting in range(n_settings):
        highest = scores[setting]
        for output in range(1, n_classes):
            highest = max(highest, scores[output * n_settings + setting])
        for output in range(n_classes):
            scores[output * n_settings + setting] -= highest
    for lane in range(n_classes * n_settings):
        residuals_out[lane] = portable_exp(scores[lane])
    for setting in range(n_settings):
        total = 0
        for output in range(n_classes):
            total += residuals_out[output * n_settings + setting]
        losses_out[setting] = portable_log(total) - scores[label * n_settings + setting]
        total = 1 / total
        for output in range(n_classes):
            residuals_out[output * n_settings + setting] *= total
        residuals_out[label * n_settings + setting] -= 1


cdef inline void squared_loss(
    double target, Py_ssize_t n_settings, const double* scores,
    doubles_out residuals_out, doubles_out losses_out,
) noexcept nogil:
    cdef Py_ssize_t setting
    for setting in range(n_settings):
        residuals_out[setting] = scores[setting] - target
        losses_out[setting] = 0.5 * residuals_out[setting] * residuals_out[setting]


cdef inline void poisson_loss(
    double target, Py_ssize_t n_settings, const double* scores,
    doubles_out residuals_out, doubles_out losses_out,
) noexcept nogil:
    """The loss is half the deviance."""
    cdef Py_ssize_t setting
    cdef double log_y = portable_log(max(target, DBL_MIN))
    for setting in range(n_settings):
        residuals_out[setting] = portable_exp(scores[setting]) - target
        losses_out[setting] = residuals_out[setting] + target * (log_y - scores[setting])
