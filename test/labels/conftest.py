from support.label_files import clip

__all__ = ["clip"]
