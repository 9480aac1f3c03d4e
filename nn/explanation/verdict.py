from autograd_lite.checking import Verdict

__all__ = ["Verdict"]
