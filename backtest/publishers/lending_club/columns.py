"""Lending Club's columns: which exist, which were visible at listing, and their spellings."""


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Bureau columns that are empty through 2011, until December 2015, and until 2017.
FROM_2012 = _names("""
    acc_open_past_24mths avg_cur_bal bc_open_to_buy bc_util mo_sin_old_il_acct mo_sin_old_rev_tl_op
    mo_sin_rcnt_rev_tl_op mo_sin_rcnt_tl mort_acc mths_since_last_major_derog mths_since_recent_bc
    mths_since_recent_bc_dlq mths_since_recent_inq mths_since_recent_revol_delinq
    num_accts_ever_120_pd num_actv_bc_tl num_actv_rev_tl num_bc_sats num_bc_tl num_il_tl
    num_op_rev_tl num_rev_accts num_rev_tl_bal_gt_0 num_sats num_tl_120dpd_2m num_tl_30dpd
    num_tl_90g_dpd_24m num_tl_op_past_12m pct_tl_nvr_dlq percent_bc_gt_75 tot_coll_amt tot_cur_bal
    tot_hi_cred_lim total_bal_ex_mort total_bc_limit total_il_high_credit_limit total_rev_hi_lim
""")
FROM_2016 = _names("""
    open_acc_6m open_act_il open_il_12m open_il_24m mths_since_rcnt_il total_bal_il il_util
    open_rv_12m open_rv_24m max_bal_bc all_util inq_fi total_cu_tl inq_last_12m
""")
JOINT = _names("""
    annual_inc_joint dti_joint revol_bal_joint sec_app_fico_range_low sec_app_fico_range_high
    sec_app_inq_last_6mths sec_app_mort_acc sec_app_open_acc sec_app_revol_util sec_app_open_act_il
    sec_app_num_rev_accts sec_app_chargeoff_within_12_mths sec_app_collections_12_mths_ex_med
    sec_app_mths_since_last_major_derog
""")

# The allow-list: a column that is not named here is never a feature.
NUMBERS = (
    *_names("""
        annual_inc dti fico_range_low fico_range_high inq_last_6mths delinq_2yrs
        mths_since_last_delinq mths_since_last_record open_acc pub_rec revol_bal revol_util
        total_acc collections_12_mths_ex_med acc_now_delinq chargeoff_within_12_mths delinq_amnt
        pub_rec_bankruptcies tax_liens
    """),
    *FROM_2012,
    *FROM_2016,
    *JOINT,
)
UPPER_CASE = _names("sub_grade grade home_ownership addr_state")
LOWER_CASE = _names("emp_length purpose initial_list_status zip_code")
TITLE_CASE = _names("application_type disbursement_method")
TEXT = _names("emp_title title desc")

FULL_WIDTH = _names("""
    id member_id loan_amnt funded_amnt funded_amnt_inv term int_rate installment grade sub_grade
    emp_title emp_length home_ownership annual_inc verification_status issue_d loan_status
    pymnt_plan url desc purpose title zip_code addr_state dti delinq_2yrs earliest_cr_line
    fico_range_low fico_range_high inq_last_6mths mths_since_last_delinq mths_since_last_record
    open_acc pub_rec revol_bal revol_util total_acc initial_list_status out_prncp out_prncp_inv
    total_pymnt total_pymnt_inv total_rec_prncp total_rec_int total_rec_late_fee recoveries
    collection_recovery_fee last_pymnt_d last_pymnt_amnt next_pymnt_d last_credit_pull_d
    last_fico_range_high last_fico_range_low collections_12_mths_ex_med mths_since_last_major_derog
    policy_code application_type annual_inc_joint dti_joint verification_status_joint
    acc_now_delinq tot_coll_amt tot_cur_bal open_acc_6m open_act_il open_il_12m open_il_24m
    mths_since_rcnt_il total_bal_il il_util open_rv_12m open_rv_24m max_bal_bc all_util
    total_rev_hi_lim inq_fi total_cu_tl inq_last_12m acc_open_past_24mths avg_cur_bal
    bc_open_to_buy bc_util chargeoff_within_12_mths delinq_amnt mo_sin_old_il_acct
    mo_sin_old_rev_tl_op mo_sin_rcnt_rev_tl_op mo_sin_rcnt_tl mort_acc mths_since_recent_bc
    mths_since_recent_bc_dlq mths_since_recent_inq mths_since_recent_revol_delinq
    num_accts_ever_120_pd num_actv_bc_tl num_actv_rev_tl num_bc_sats num_bc_tl num_il_tl
    num_op_rev_tl num_rev_accts num_rev_tl_bal_gt_0 num_sats num_tl_120dpd_2m num_tl_30dpd
    num_tl_90g_dpd_24m num_tl_op_past_12m pct_tl_nvr_dlq percent_bc_gt_75 pub_rec_bankruptcies
    tax_liens tot_hi_cred_lim total_bal_ex_mort total_bc_limit total_il_high_credit_limit
    revol_bal_joint sec_app_fico_range_low sec_app_fico_range_high sec_app_earliest_cr_line
    sec_app_inq_last_6mths sec_app_mort_acc sec_app_open_acc sec_app_revol_util sec_app_open_act_il
    sec_app_num_rev_accts sec_app_chargeoff_within_12_mths sec_app_collections_12_mths_ex_med
    sec_app_mths_since_last_major_derog hardship_flag hardship_type hardship_reason hardship_status
    deferral_term hardship_amount hardship_start_date hardship_end_date payment_plan_start_date
    hardship_length hardship_dpd hardship_loan_status orig_projected_additional_accrued_interest
    hardship_payoff_balance_amount hardship_last_payment_amount disbursement_method
    debt_settlement_flag debt_settlement_flag_date settlement_status settlement_date
    settlement_amount settlement_percentage settlement_term
""")

# Income was verified after a request was posted, so `verification_status` is among these.
KNOWN_LATER = tuple(
    name
    for name in FULL_WIDTH
    if name.startswith(
        _names("""
            loan_status pymnt_plan funded_amnt out_prncp total_pymnt total_rec_ recoveries
            collection_recovery_fee last_ next_pymnt_d hardship_ deferral_term payment_plan_
            orig_projected_ debt_settlement_ settlement_ verification_status
        """)
    )
)

RENAMED = {"is_inc_v": "verification_status", "verified_status_joint": "verification_status_joint"}
# Other names of columns that are read. Downloads stacked in one file have both.
OTHER_NAMES = {
    "emp_name": "emp_title",
    "open_il_6m": "open_act_il",
    "mths_since_most_recent_inq": "mths_since_recent_inq",
}

# What listings files and the files of 2013 call a value, in lower case.
RESPELLED = {
    "direct_pay": "directpay",
    "direct pay": "directpay",
    "joint": "joint app",
    "business": "small_business",
    "car financing": "car",
    "credit card refinancing": "credit_card",
    "debt consolidation": "debt_consolidation",
    "green loan": "renewable_energy",
    "home buying": "house",
    "home improvement": "home_improvement",
    "learning and training": "educational",
    "major purchase": "major_purchase",
    "medical expenses": "medical",
    "moving and relocation": "moving",
    "wedding expenses": "wedding",
}

GRADES = tuple("ABCDEFG")
SUB_GRADES = tuple(f"{grade}{step}" for grade in GRADES for step in range(1, 6))
EMPLOYMENT = ("< 1 year", "1 year", *(f"{years} years" for years in range(2, 10)), "10+ years")
