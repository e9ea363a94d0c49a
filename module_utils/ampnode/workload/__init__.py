"""What runs inside the framework's interpreter: Python 3.8, the standard library and the framework."""
