"""The patches for DSPy touch its internals, which another version may lack."""

from tests.scripts import write_test

MODULES = ["dspy._vendor.lm15.transports", "dspy._vendor.lm15.cloud.sigv4", "dspy.clients.cache"]


def test_a_dspy_without_the_internals_that_we_patch_is_left_alone(project):
    for module in MODULES:
        project.write(module.replace(".", "/") + ".py", "")
    project.write("dspy/__init__.py", "")
    write_test(project, body=f'import {", ".join(MODULES)}\nagent("Charged twice")')
    project.record()
    project.pytest().expect("same")
