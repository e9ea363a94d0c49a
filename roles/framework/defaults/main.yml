---
framework_wheel_cache: ""
