"""Build settings, and the conditions that select() reads from them."""

SettingInfo = provider("The value of a build setting.", fields = ["value"])

def _setting_impl(ctx):
    return [SettingInfo(value = ctx.build_setting_value)]

ct_bool_flag = rule(implementation = _setting_impl, build_setting = config.bool(flag = True))
ct_list_flag = rule(implementation = _setting_impl, build_setting = config.string_list(flag = True))
_fact = rule(implementation = _setting_impl, build_setting = config.bool())

def ct_presence(name, found):
    """A config_setting that matches when `found` is true."""
    _fact(name = name + "_fact", build_setting_default = found)
    native.config_setting(name = name, flag_values = {name + "_fact": "true"})

def ct_if_present(repository, present, absent = []):
    """Selects by whether a dependency was found: `ct_if_present("cuda", [":gpu_program"])`."""
    return select({Label("@%s//:present" % repository): present, "//conditions:default": absent})
