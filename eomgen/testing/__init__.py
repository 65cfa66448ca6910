"""Hypothesis strategies for random models. They need `pip install "eomgen[testing]"`.

To test a joint or a load of your own, put a strategy for it among the built-in ones:

    @given(trees(joints=lambda *ends: joints(*ends) | my_joints(*ends)))
    def test_my_joint(model):
        assert eg.verify(model).ok

Every number is rational, so that `verify` compares in 50 digits.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
