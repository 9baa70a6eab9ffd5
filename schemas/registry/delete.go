package registry

func deleteSubject(c *call) (any, error) {
	all := c.subjects[c.subject]
	alive, permanent := live(all), c.flag("permanent")
	switch {
	case len(all) == 0:
		return nil, c.noSubject()
	case permanent && len(alive) > 0:
		return nil, refuse(codeSubjectNotDeleted, "Subject '%s' was not deleted first before being permanently deleted", c.subject)
	case !permanent && len(alive) == 0:
		return nil, refuse(codeSubjectDeleted, "Subject '%s' was soft deleted. Set permanent=true to delete permanently", c.subject)
	}
	if err := c.deletable(all...); err != nil {
		return nil, err
	}
	if permanent {
		for _, v := range all {
			c.record(dropVersion(v))
		}
		return pluck(all, numberOf), nil
	}
	c.record(change{
		recordKey{Kind: kindDeleteSubject, Subject: c.subject},
		&recordValue{Subject: c.subject, Version: all[len(all)-1].Version},
	})
	c.dropSettings()
	return pluck(alive, numberOf), nil
}

func deleteVersion(c *call) (any, error) {
	versions, permanent := c.subjects[c.subject], c.flag("permanent")
	alive := live(versions)
	if number, _ := c.versionNumber(); number == latest && !permanent { // pick reports a bad number
		versions = alive
	}
	v, err := c.pick(versions)
	switch {
	case err != nil:
		return nil, err
	case permanent && !v.Deleted:
		return nil, refuse(codeVersionNotDeleted, "Subject '%s' Version %d was not deleted first before being permanently deleted", c.subject, v.Version)
	case !permanent && v.Deleted:
		return nil, refuse(codeVersionDeleted, "Subject '%s' Version %d was soft deleted. Set permanent=true to delete permanently", c.subject, v.Version)
	}
	if err := c.deletable(v); err != nil {
		return nil, err
	}
	if permanent {
		c.record(dropVersion(v))
		return v.Version, nil
	}
	v.Deleted = true
	c.record(putVersion(v))
	if len(alive) == 1 {
		c.dropSettings()
	}
	return v.Version, nil
}

func (c *call) deletable(versions ...version) error {
	for _, v := range versions {
		if referrers := c.referrers(v); len(referrers) > 0 {
			return refuse(codeReferenced, "version %d of %s refers to version %d of %s: delete it first",
				referrers[0].Version, referrers[0].Subject, v.Version, v.Subject)
		}
	}
	return c.writable()
}

// dropSettings goes with a subject's last live version.
func (c *call) dropSettings() {
	c.record(change{key: levelSetting.key(c.subject)}, change{key: modeSetting.key(c.subject)})
}
