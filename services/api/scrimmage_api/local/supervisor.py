from scrimmage.supervisor import Program

__all__ = ["Program"]
