from support.site import project, site  # noqa: F401
